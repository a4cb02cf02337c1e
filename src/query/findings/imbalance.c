/// Finds an MPI rank whose peak is far above that of the median rank.
#include "base/memory.h"
#include "query/findings/finders.h"
#include "query/ranks.h"

enum {
	MIN_EXCESS_BYTES = 16 << 20,
	PLACES_EXAMINED = 32
};

/// The place at which the largest rank is furthest above the median.
static uint32_t place_of_excess(const struct query *query, const struct ranks *ranks, size_t largest)
{
	SCOPED(groups) struct groups *places = groups_new(query, GROUP_OWNER, PLACES_EXAMINED);
	SCOPED(memory) struct spread *spreads = ranks_spreads(ranks, query, places);
	uint32_t place = LABEL_NONE;
	uint64_t most = 0;
	for (size_t i = 0; i < places->top.count; i++) {
		if (spreads[i].largest == largest && spreads[i].most - spreads[i].median > most) {
			most = spreads[i].most - spreads[i].median;
			place = places->top.items[i].row;
		}
	}
	return place;
}

void find_imbalance(const struct query *query, struct findings *findings)
{
	SCOPED(ranks) struct ranks *ranks = ranks_new(query);
	SCOPED(array) ARRAY(uint64_t) peaks = { 0 };
	ARRAY_EACH(rank, &ranks->list)
		array_add(&peaks, rank->heap_peak_bytes);
	if (peaks.count < 2)
		return;
	struct spread spread = spread_of(peaks.items, peaks.count);
	uint64_t excess = spread.most - spread.median;
	if (excess < MIN_EXCESS_BYTES || excess < spread.median / 2)
		return;
	findings_add(findings,
		     (struct finding){ "imbalance", place_of_excess(query, ranks, spread.largest), excess },
		     "Divide this data evenly, since the largest rank sets the memory that each node needs.",
		     "Rank %d peaks at %s%s, where the median rank has %s.",
		     ranks->list.items[spread.largest].number, finder_estimate_prefix(query),
		     format_size(spread.most).text, format_size(spread.median).text);
}
