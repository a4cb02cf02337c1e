/// Finds gaps between resident memory and live blocks: freed memory that stays in RAM, and allocated memory
/// that is never touched.
#include "query/resident.h"
#include "base/clock.h"
#include "base/memory.h"
#include "profile/allocators.h"
#include "query/findings/finders.h"

#include <string.h>

#define LEAST_PINNED_BYTES (16 * MIB)
#define LEAST_UNTOUCHED_BYTES (64 * MIB)

enum {
	SCATTERED_BLOCKS = 100
};

/// How to make each allocator other than glibc's give free memory back.
static const struct {
	const char *allocator, *remedy;
} purges[] = {
	{ ALLOCATOR_JEMALLOC,
	  "Set MALLOC_CONF=dirty_decay_ms:0,muzzy_decay_ms:0 (a build with a prefix reads JE_MALLOC_CONF or "
	  "_RJEM_MALLOC_CONF), or call mallctl(\"arena.4096.purge\") after freeing." },
	{ ALLOCATOR_MIMALLOC,
	  "Set MIMALLOC_PURGE_DELAY=0 (before mimalloc 2.1, MIMALLOC_DECOMMIT_DELAY=0). With "
	  "mimalloc 3, calling mi_collect(true) after freeing does it too." },
	{ ALLOCATOR_TCMALLOC,
	  "Set TCMALLOC_AGGRESSIVE_DECOMMIT=1, or call MallocExtension_ReleaseFreeMemory() "
	  "after freeing." },
};

/// NULL for an allocator that is not in the table.
static const char *purge_remedy(const char *allocator)
{
	for (size_t i = 0; i < LENGTH(purges); i++)
		if (strcmp(purges[i].allocator, allocator) == 0)
			return purges[i].remedy;
	return NULL;
}

/// Whether the run went on for a good while after its heap had shrunk.
static bool stayed_resident(const struct profile *profile, uint64_t most_bytes)
{
	uint64_t since = profile->run.end_time;
	for (size_t i = profile->samples.count; i-- && profile->samples.items[i].heap_bytes <= most_bytes;)
		since = LESSER(since, profile->samples.items[i].time);
	return profile->run.end_time - since > profile->run.end_time / 4;
}

void find_pinned(const struct query *query, struct findings *findings)
{
	SCOPED(groups) struct groups *places = finder_places(query, &metric_pinned);
	SCOPED(ledger_sum) struct ledger_sum end = { 0 };
	if (!places || !places->top.count || !ledger_sum_at_end(query, &end))
		return;
	const struct group *top = &places->top.items[0];
	struct amount pinned = top->value.amount;
	if (pinned.bytes < GREATER(LEAST_PINNED_BYTES, end.total / 10))
		return;
	struct query pinning = query_with_metric(query, &metric_pinning);
	SCOPED(memory) struct value *sizes = groups_values(&pinning, GROUP_OWNER);
	uint64_t own_bytes = sizes[top->row].amount.bytes;
	// Any program that cleans up as it ends leaves a few blocks above what it freed.
	if (own_bytes > pinned.bytes / 4 ||
	    (pinned.count < SCATTERED_BLOCKS &&
	     !stayed_resident(query->profile, end.sum.live + pinned.bytes / 4)))
		return;
	// Another allocator can give back long free stretches wherever they lie. That is find_kept()'s case.
	struct keeper keeper = ledger_sum_keeper(query->profile, &end);
	bool is_glibc = !*keeper.name ? end.sum.returnable > 0 : strcmp(keeper.name, ALLOCATOR_GLIBC) == 0;
	if (!is_glibc && keeper.unused_bytes + end.sum.lazy_free >= keeper.kept_bytes / 2 && *keeper.name)
		return;
	SCOPED(memory)
	char *remedy =
		end.sum.returnable >= pinned.bytes / 2
			? string_format(
				  "Call malloc_trim(0) after freeing, which would return %s, or allocate the "
				  "long-lived blocks first.",
				  format_size(end.sum.returnable).text)
			: string_format("Allocate the long-lived blocks together, before the others or from "
					"a pool of their own%s.",
					is_glibc ? "; malloc_trim would not help" : "");
	findings_add(findings, (struct finding){ "pinned", top->row, pinned.bytes }, remedy,
		     "%s %s (%s) %s %s of freed memory in RAM.", format_count(pinned.count).text,
		     pinned.count == 1 ? "block" : "blocks", format_size(own_bytes).text,
		     pinned.count == 1 ? "keeps" : "keep", format_size(pinned.bytes).text);
}

void find_kept(const struct query *query, struct findings *findings)
{
	SCOPED(ledger_sum) struct ledger_sum end = { 0 };
	if (!ledger_sum_at_end(query, &end))
		return;
	struct keeper keeper = ledger_sum_keeper(query->profile, &end);
	const char *remedy = purge_remedy(keeper.name);
	// What was freed lazily has been given back already.
	uint64_t bytes = keeper.unused_bytes - LESSER(end.sum.lazy_free, keeper.unused_bytes);
	if (remedy && bytes >= GREATER(LEAST_PINNED_BYTES, end.total / 10) &&
	    stayed_resident(query->profile, end.sum.live + bytes / 4))
		findings_add(findings, (struct finding){ "kept", LABEL_NONE, bytes }, remedy,
			     "At the end, %s kept %s in RAM that was no longer in use.", keeper.name,
			     format_size(bytes).text);
}

void find_untouched(const struct query *query, struct findings *findings)
{
	SCOPED(groups) struct groups *places = finder_places(query, &metric_asked);
	// Pages in swap were touched, and are not resident either.
	bool has_swapped = false;
	ARRAY_EACH(sample, &query->profile->samples)
		has_swapped |= sample->swap_bytes >= LEAST_UNTOUCHED_BYTES / 2;
	if (!places || has_swapped || places->total.amount.bytes < LEAST_UNTOUCHED_BYTES)
		return;
	struct query resident = query_with_metric(query, &metric_resident);
	SCOPED(memory) struct value *touched = groups_values(&resident, GROUP_OWNER);
	ARRAY_EACH(place, &places->top) {
		uint64_t asked = place->value.amount.bytes,
			 used = LESSER(touched[place->row].amount.bytes, asked);
		if (asked - used < GREATER(LEAST_UNTOUCHED_BYTES, places->total.amount.bytes / 4) ||
		    used > asked / 2)
			continue;
		findings_add(findings, (struct finding){ "untouched", place->row, asked - used },
			     "Ask for less and grow on demand: it costs no RAM, but counts against ulimit -v "
			     "and strict overcommit.",
			     "It asked for %s%s, of which %s was still untouched at the peak.",
			     finder_estimate_prefix(query), format_size(asked).text,
			     format_size(asked - used).text);
	}
}
