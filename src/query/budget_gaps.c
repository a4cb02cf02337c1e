/// Knows which of a recording's notes bear on which budgets, and bounds what the other gaps can hide.
#include "query/budget_gaps.h"

#include "base/memory.h"
#include "base/text.h"
#include "query/budget_types.h"
#include "query/leaks.h"
#include "query/resident.h"

#include <string.h>

/// Less than this in the program's own mappings is not taken for a heap.
#define MIN_POOL_BYTES (16 * MIB)
#define MIN_UNTYPED_BYTES (256 * KIB)
/// So many sampling distances pass without a sample once in 20 times.
#define UNSAMPLED_DISTANCES 3

enum subject {
	OF_HEAP = 1 << 0,
	OF_OTHER_RESOURCES = 1 << 1,
	OF_RESIDENT = 1 << 2,
	OF_LEAKS = 1 << 3,
	OF_FUNCTION = 1 << 4,
	OF_TYPE = 1 << 5,
	OF_RECORDED = OF_HEAP | OF_OTHER_RESOURCES,
};

/// The kinds of note that say that a figure may be too low.
static const struct {
	unsigned subjects;
	const char *kinds; ///< With commas between.
	const char *word; ///< If not NULL, only the notes that hold it.
} note_kinds[] = {
	{ OF_RECORDED | OF_RESIDENT,
	  "missing_ranks,still_running,abandoned,corrupt,budget,damaged,more,inspected" },
	{ OF_RECORDED,
	  "static,setuid,not_followed,inner_recording,32-bit,other_machine,musl,agent_unreadable,"
	  "seccomp,arguments_too_long,dlmopen,filtered,paused,attached,ringless,no_clock,jump" },
	{ OF_HEAP,
	  "heap_untracked,own_malloc,late_malloc,rebound,deep_binding,sanitizer,unpatched,not_wrapped,"
	  "python,julia,julia_inner,r_collections,runtime_attached" },
	{ OF_OTHER_RESOURCES, "tracker,foreign_calls" },
	{ OF_RESIDENT, "hugetlb,sudden_end,memory_high" },
	{ OF_RESIDENT, "hidden", "hidepid" },
	{ OF_LEAKS, "leaks_gaps,leaks_allocator" },
	{ OF_TYPE, "holders_unscanned,holders_debug_info,holders_runtime" },
	{ OF_FUNCTION, "r,module_limit,depth" },
};

static bool list_has(const char *list, const char *word)
{
	for (size_t length; *list; list += length + (list[length] == ',')) {
		length = strcspn(list, ",");
		if (length == strlen(word) && strncmp(list, word, length) == 0)
			return true;
	}
	return false;
}

bool budget_gap_is_allowed(const char *kind, const struct text_list *allowed)
{
	ARRAY_EACH(list, allowed)
		if (list_has(*list, kind))
			return true;
	return false;
}

static unsigned subjects_of(const struct budget_measurement *measurement)
{
	const struct budget *budget = measurement->budget;
	if (budget->is_rss)
		return OF_RESIDENT;
	unsigned subjects = budget->function ? OF_FUNCTION : budget->type ? OF_TYPE : 0;
	if (measurement->query->resource != RESOURCE_HEAP)
		return subjects | OF_OTHER_RESOURCES;
	return subjects | OF_HEAP | (budget->metric == &metric_lost ? OF_LEAKS : 0) |
	       (budget->metric == &metric_resident ? OF_RESIDENT : 0);
}

static bool note_bears_on(const char *kind, const char *text, unsigned subjects)
{
	for (size_t i = 0; i < LENGTH(note_kinds); i++)
		if (note_kinds[i].subjects & subjects && list_has(note_kinds[i].kinds, kind) &&
		    (!note_kinds[i].word || strstr(text, note_kinds[i].word)))
			return true;
	return false;
}

static struct budget_gap find_note(const struct budget_measurement *measurement,
				   const struct text_list *allowed)
{
	const struct profile *profile = measurement->query->profile;
	ARRAY_EACH(note, &profile->notes) {
		const char *kind = profile_text(profile, note->kind),
			   *text = profile_text(profile, note->text);
		if ((note->process && !measurement->query->processes[note->process]) ||
		    !note_bears_on(kind, text, subjects_of(measurement)) ||
		    budget_gap_is_allowed(kind, allowed))
			continue;
		// That note names only what is missing.
		if (strcmp(kind, "heap_untracked") == 0)
			text = "The heap was not recorded.";
		return (struct budget_gap){ kind, string_copy(text) };
	}
	return (struct budget_gap){ 0 };
}

static struct figure format_like(struct reading like, uint64_t number)
{
	return like.is_bytes ? format_size(number) : format_count(number);
}

static char *check_scans(const struct budget_measurement *measurement)
{
	if (measurement->budget->metric != &metric_lost)
		return NULL;
	SCOPED(leak_totals) struct leak_totals totals = leak_totals_of(measurement->query);
	if (query_weight(measurement->query, totals.unscanned) <= measurement->room)
		return NULL;
	return string_format(
		"%s was not scanned for leaks, as happens in a program that is killed or calls exec.",
		format_size(totals.unscanned.bytes).text);
}

static char *check_stacks(const struct budget_measurement *measurement)
{
	if (measurement->unplaced <= measurement->room)
		return NULL;
	return string_format(
		"Another %s may be the function's, in stacks that are cut short or have frames without "
		"names, as in a stripped program.",
		format_like(measurement->figure, measurement->unplaced).text);
}

static char *check_graphs(const struct budget_measurement *measurement)
{
	const struct holder_tree *tree = measurement->holders;
	if (!tree)
		return NULL;
	return tree->missing_count || tree->is_early
		       ? holder_tree_limits(tree)
		       : budget_type_check_peak(measurement->budget, measurement->query,
						measurement->figure.number + measurement->room);
}

/// Every program has a few blocks without a type, and they do not keep a budget of 0 from being checked.
static char *check_types(const struct budget_measurement *measurement)
{
	const struct holder_tree *tree = measurement->holders;
	uint64_t untyped_bytes = tree ? tree->heap.bytes - LESSER(tree->typed_bytes, tree->heap.bytes) : 0;
	if (tree && !measurement->figure.number && tree->least_type_bytes > measurement->room)
		return string_format("The heap has so many types that those under %s were not kept.",
				     format_size(tree->least_type_bytes).text);
	if (untyped_bytes <= GREATER(measurement->room, MIN_UNTYPED_BYTES) ||
	    untyped_bytes < tree->heap.bytes / 10)
		return NULL;
	return string_format("Another %s has no known type, and may be of this one.",
			     format_size(untyped_bytes).text);
}

static char *check_estimate(const struct budget_measurement *measurement)
{
	const struct query *query = measurement->query;
	struct reading figure = measurement->figure;
	uint64_t distance = query->resource == RESOURCE_HEAP && !measurement->budget->is_rss
				    ? query->profile->run.sample_bytes
				    : 0;
	// The error knows only the sites that were sampled. A call that is left out has at least one byte.
	bool may_lack_sites = measurement->budget->function || !figure.number;
	uint64_t margin =
		figure.error + (may_lack_sites ? LESSER(distance, UINT64_MAX / 8) * UNSAMPLED_DISTANCES : 0);
	if (margin <= measurement->room)
		return NULL;
	return string_format("%s, so the figure may be too low by %s.",
			     distance || query->has_estimates
				     ? "The allocations were only sampled"
				     : "The profile's history is coarse at that time",
			     format_like(figure, margin).text);
}

/// An allocator that is not known by name, or a garbage collector, shows only in what it maps.
static char *check_mappings(const struct budget_measurement *measurement)
{
	const struct query *query = measurement->query;
	const struct metric *metric = measurement->budget->metric;
	SCOPED(ledger_sum) struct ledger_sum peak = { 0 };
	if (query->resource != RESOURCE_HEAP || (metric != &metric_peak && metric != &metric_bytes) ||
	    query->window.given || measurement->budget->function || !measurement->figure.is_bytes ||
	    !ledger_sum_at_peak(query, &peak) || peak.sum.mappings < MIN_POOL_BYTES ||
	    peak.sum.mappings <= measurement->room)
		return NULL;
	return string_format(
		"Another %s was mapped without malloc, and may be a heap that was not seen; a budget on "
		"rss covers that.",
		format_size(peak.sum.mappings).text);
}

static char *check_files(const struct budget_measurement *measurement)
{
	uint64_t bytes = measurement->query->profile->footprint.untraced_bytes;
	if (!measurement->budget->is_footprint || bytes <= measurement->room)
		return NULL;
	return string_format("The job may have held up to %s more in shared memory or tmpfs files.",
			     format_size(bytes).text);
}

struct budget_gap budget_gap_find(const struct budget_measurement *measurement,
				  const struct text_list *allowed)
{
	static const struct {
		const char *kind;
		char *(*check)(const struct budget_measurement *);
	} checks[] = {
		{ "unscanned", check_scans },      { "estimate", check_estimate },
		{ "unnamed", check_stacks },       { "outside_heap", check_mappings },
		{ "untraced_files", check_files }, { "unscanned", check_graphs },
		{ "untyped", check_types },
	};
	struct budget_gap gap = find_note(measurement, allowed);
	for (size_t i = 0; !gap.kind && i < LENGTH(checks); i++)
		if (!budget_gap_is_allowed(checks[i].kind, allowed) &&
		    (gap.reason = checks[i].check(measurement)))
			gap.kind = checks[i].kind;
	return gap;
}

static bool is_of_system(const char *path)
{
	return (starts_with(path, "/usr/") && !starts_with(path, "/usr/local/") &&
		!starts_with(path, "/usr/src/")) ||
	       starts_with(path, "/lib/") || starts_with(path, "/lib64/") || starts_with(path, "/bin/") ||
	       starts_with(path, "/sbin/");
}

uint64_t budget_unplaced(const struct query *query, const uint8_t *under, bool is_named)
{
	const struct profile *profile = query->profile;
	const struct stacks *stacks = query->stacks;
	// Nearly every run has stripped files of the system, which hold the function only if there is no
	// other code.
	bool has_own_code = false;
	ROWS_EACH(module, &profile->modules) {
		const char *path = profile_text(profile, module->path);
		has_own_code |= *path != '[' && !is_of_system(path);
	}
	ROWS_EACH(process, &profile->processes)
		has_own_code |=
			process->executable && !is_of_system(profile_text(profile, process->executable));
	SCOPED(memory) uint8_t *marks = NEW_ARRAY(uint8_t, stacks->labels.count);
	for (uint32_t row = 1; row < stacks->labels.count; row++) {
		const struct label *label = stacks_label(stacks, row);
		marks[label->function] |=
			row == LABEL_TRUNCATED || row == LABEL_MERGED ||
			(!is_named && label->flags & LABEL_UNNAMED && !(label->flags & LABEL_WRAPPER) &&
			 !(has_own_code && is_of_system(label->module)));
	}
	SCOPED(memory) uint8_t *doubtful = stacks_mark_nodes(stacks, marks, 0);
	uint64_t sum = 0;
	ARRAY_EACH(site, &query->sites) {
		uint32_t node = profile->sites.items[*site].node;
		sum += !under[node] && (doubtful[node] || !node) ? query_site_weight(query, *site) : 0;
	}
	return sum;
}
