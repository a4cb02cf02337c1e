/// Sentences about resident memory.
#include "base/memory.h"
#include "query/ranking.h"
#include "query/resident.h"

#include <string.h>

#define NOTABLE_KEPT_BYTES (4 * MIB)

char *describe_oom_kill(const struct profile *profile, uint32_t process)
{
	const struct process *victim = &profile->processes.items[process];
	const struct residence *residence = &profile->residence;
	SCOPED(memory) char *name = process_name(profile, process);
	return string_format(
		"Out of memory: the kernel's OOM killer ended %s (%d), last seen with up to %s resident. %s "
		"%s.",
		name, victim->pid, format_size(victim->resident_peak_bytes).text,
		residence->limit_bytes ? "Its cgroup's limit is" : "The machine has",
		format_size(residence->limit_bytes ? residence->limit_bytes : residence->system_bytes).text);
}

static char *describe_pins(const struct query *pinned, const struct group *place)
{
	struct query pinning = query_with_metric(pinned, &metric_pinning);
	SCOPED(memory) struct value *sizes = groups_values(&pinning, GROUP_OWNER);
	const struct label *label = stacks_label(pinned->stacks, place->row);
	const char *slash = strrchr(label->file, '/');
	SCOPED(memory)
	char *line = label->line ? string_format(" (%s:%u)", slash ? slash + 1 : label->file, label->line)
				 : string_copy("");
	bool is_one = place->value.amount.count == 1;
	return string_format("%s block%s (%s) from %s%s pin%s %s of freed memory.",
			     format_count(place->value.amount.count).text, is_one ? "" : "s",
			     format_size(sizes[place->row].amount.bytes).text, label->name, line,
			     is_one ? "s" : "", format_size(place->value.amount.bytes).text);
}

static char *describe_cure(const struct query *query, const struct balance *end)
{
	SCOPED(array) struct heap_list heaps = { 0 };
	balance_heaps(query, end, &heaps);
	if (end->sum.returnable >= end->sum.kept / 4)
		return string_format("malloc_trim(0) would return %s.",
				     format_size(end->sum.returnable).text);
	if (heaps.count && heaps.items[0]->kind == HEAP_OTHER)
		return string_copy(
			"It is not glibc's allocator that keeps it, so malloc_trim would not help.");
	return string_format(
		"malloc_trim(0) would return only %s, since live blocks lie on most of those pages.",
		format_size(end->sum.returnable).text);
}

char *describe_kept(const struct query *query, const struct balance *end)
{
	// A program that has freed nearly everything on its way out has no use for advice.
	uint64_t kept_bytes = end->sum.kept;
	if (kept_bytes < NOTABLE_KEPT_BYTES || kept_bytes < end->total / 4 ||
	    !query_supports(query, &metric_pinned))
		return NULL;
	struct query pinned = query_with_metric(query, &metric_pinned);
	SCOPED(groups) struct groups *places = groups_new(&pinned, GROUP_OWNER, 1);
	if (!places->top.count || places->top.items[0].value.amount.bytes < kept_bytes / 8)
		return NULL;
	SCOPED(memory) char *pins = describe_pins(&pinned, &places->top.items[0]);
	SCOPED(memory) char *cure = describe_cure(query, end);
	return string_format("At the end, %s %s", pins, cure);
}
