/// Finds wasteful use of the allocator: `realloc` in small steps, many short-lived blocks, and many tiny
/// ones.
#include "base/clock.h"
#include "base/memory.h"
#include "query/block_stats.h"
#include "query/findings/finders.h"

#include <string.h>

enum {
	LEAST_STEPS = 10000,
	LEAST_STEPS_PER_BUFFER = 100,
	LEAST_TEMPORARIES = 500000,
	LEAST_TEMPORARIES_PER_S = 100000,
	MAX_TINY_BYTES = 32,
};

#define LEAST_COPIED_BYTES (256 * MIB)
#define LEAST_OVERHEAD_BYTES (8 * MIB)

void find_small_steps(const struct query *query, struct findings *findings)
{
	if (query->has_estimates || !query->profile->resizes.count)
		return;
	SCOPED(memory) struct resizing_totals *totals = resizing_of_groups(query, GROUP_OWNER);
	SCOPED(array) struct weighted_rows places = { 0 };
	for (uint32_t row = 0; row < group_count(query, GROUP_OWNER); row++)
		if (totals[row].count >= LEAST_STEPS || totals[row].copied_bytes >= LEAST_COPIED_BYTES)
			array_add(&places, { totals[row].count, row });
	keep_heaviest(&places, FINDING_PLACES);
	ARRAY_EACH(place, &places) {
		SCOPED(memory)
		struct block_stats *stats = block_stats_of_groups(query, GROUP_OWNER, &place->row, 1);
		const struct resizing_totals *steps = &stats->resizing;
		uint64_t buffers = GREATER(block_stats_chain_count(stats), 1);
		// Growth by a factor of even 1.125 adds a ninth of each new size.
		if (steps->count / buffers < LEAST_STEPS_PER_BUFFER ||
		    steps->grown_bytes < steps->count / 2 || steps->grown_bytes > stats->resized.bytes / 40)
			continue;
		findings_add(findings,
			     (struct finding){ "small_steps", place->row, steps->copied_bytes, steps->count },
			     "Double the capacity each time, or reserve the final size.",
			     "It grew %s %s by %s calls of realloc, %s at a time, which moved %s.",
			     format_count(buffers).text, buffers == 1 ? "buffer" : "buffers",
			     format_count(steps->count).text,
			     format_size(steps->grown_bytes / steps->count).text,
			     format_size(steps->copied_bytes).text);
	}
}

/// A script cannot choose where its objects go, and its runtime has pools for them.
static bool is_script(const struct query *query, uint32_t place)
{
	return stacks_label(query->stacks, place)->flags & LABEL_SCRIPT;
}

static bool is_malloc(const char *entry)
{
	return strcmp(entry, "malloc") == 0 || strcmp(entry, "calloc") == 0 ||
	       strcmp(entry, "realloc") == 0 || strncmp(entry, "operator new", 12) == 0;
}

/// The query, narrowed to the sites that call the C allocator. The caller frees its `sites`.
static struct query only_malloc(const struct query *query)
{
	struct query narrow = *query;
	narrow.sites = (__typeof__(narrow.sites)){ 0 };
	text_id last_entry = 0;
	bool passes = false;
	ARRAY_EACH(site, &query->sites) {
		text_id entry = query->profile->sites.items[*site].entry;
		if (entry != last_entry)
			passes = is_malloc(profile_text(query->profile, last_entry = entry));
		if (passes)
			array_add(&narrow.sites, *site);
	}
	return narrow;
}

void find_churn(const struct query *query, struct findings *findings)
{
	struct query calls = query_with_metric(query, &metric_calls);
	uint64_t all = query_total(&calls).amount.count;
	uint64_t least = GREATER((uint64_t)LEAST_TEMPORARIES,
				 query->profile->run.duration_ns / NS_PER_S * LEAST_TEMPORARIES_PER_S);
	if (all < least)
		return;
	struct query narrow = only_malloc(query);
	SCOPED(groups) struct groups *places = finder_places(&narrow, &metric_temporary);
	array_free(&narrow.sites);
	ARRAY_EACH(place, &places->top) {
		uint64_t count = place->value.amount.count;
		if (count < GREATER(least, all / 3) || is_script(query, place->row))
			continue;
		findings_add(findings, (struct finding){ "churn", place->row, .calls = count },
			     "Reuse one buffer, or put it on the stack.",
			     "It made %s%s blocks that were freed before the next was allocated, %.0f%% of "
			     "all calls.",
			     finder_estimate_prefix(query), format_count(count).text,
			     100 * share_of(count, all));
	}
}

void find_tiny_blocks(const struct query *query, struct findings *findings)
{
	struct amount peak = query_total(query).amount;
	if (peak.count < LEAST_OVERHEAD_BYTES / MAX_TINY_BYTES)
		return;
	struct query narrow = only_malloc(query);
	SCOPED(memory) struct value *values = groups_values(&narrow, GROUP_OWNER);
	array_free(&narrow.sites);
	for (uint32_t place = 0; place < group_count(query, GROUP_OWNER); place++) {
		struct amount held = values[place].amount;
		if (!held.count || held.bytes / held.count > MAX_TINY_BYTES || is_script(query, place))
			continue;
		// A word of header, rounded up to 16 bytes, and never under 32.
		uint64_t size = held.bytes / held.count, chunk = GREATER((size + 8 + 15) & -16, 32);
		uint64_t overhead = held.count * chunk - held.bytes;
		if (overhead < GREATER(LEAST_OVERHEAD_BYTES, peak.bytes / 4))
			continue;
		findings_add(findings, (struct finding){ "tiny_blocks", place, overhead },
			     "Keep them in one array or a pool, or inside their owner.",
			     "At the peak it held %s%s blocks of %s on average, to which glibc's headers and "
			     "rounding add about %s.",
			     finder_estimate_prefix(query), format_count(held.count).text,
			     format_size(size).text, format_size(overhead).text);
	}
}
