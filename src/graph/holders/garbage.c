/// Works out, site by site, how much of a ledger's data in use is garbage. A graph knows the sizes of the
/// objects that nothing reaches, and a ledger how much of each site's memory is resident.
#include "graph/holders/garbage.h"

#include "base/memory.h"

#include <string.h>

struct site_sums {
	uint64_t garbage_bytes, other_bytes; ///< In the graph.
	uint64_t asked_bytes; ///< In the ledger.
};

/// A process may have its peak as it ends.
static bool is_same_moment(const struct ledger *ledger, const struct heap_graph *graph)
{
	if (ledger->process != graph->process || ledger->flags & LEDGER_COUNTS_GARBAGE)
		return false;
	if (graph->occasion == OCCASION_END)
		return ledger->occasion == OCCASION_END ||
		       (ledger->occasion == OCCASION_PEAK && ledger->time > graph->time);
	return graph->occasion == OCCASION_MOMENT && ledger->occasion == OCCASION_MOMENT &&
	       ledger->time == graph->time;
}

/// The ledger is measured a little later, when a collection may have freed the garbage. So of a site whose
/// blocks are all known, no more is garbage than it has beyond those that were reached.
static double garbage_share(const struct site_sums *sums, bool is_estimated)
{
	if (!sums->garbage_bytes || !sums->asked_bytes)
		return 0;
	if (is_estimated)
		return (double)sums->garbage_bytes / (double)(sums->garbage_bytes + sums->other_bytes);
	uint64_t beyond = sums->asked_bytes - LESSER(sums->asked_bytes, sums->other_bytes);
	return (double)LESSER(sums->garbage_bytes, beyond) / (double)sums->asked_bytes;
}

static void correct_ledger(struct profile *profile, uint32_t ledger_row, const struct profile *summary)
{
	SCOPED(memory) struct site_sums *sums = NEW_ARRAY(struct site_sums, profile->sites.count);
	ARRAY_EACH(part, &summary->holder_parts) {
		if (!part->site || part->site >= profile->sites.count)
			continue;
		bool is_garbage = summary->holder_paths.items[part->path].kind == PATH_GARBAGE;
		*(is_garbage ? &sums[part->site].garbage_bytes : &sums[part->site].other_bytes) +=
			part->amount.bytes;
	}
	ARRAY_EACH(row, &profile->site_rss_rows)
		sums[row->site].asked_bytes += row->ledger == ledger_row ? row->asked.bytes : 0;

	struct ledger *ledger = &profile->ledgers.items[ledger_row];
	ARRAY_EACH(row, &profile->site_rss_rows) {
		if (row->ledger != ledger_row)
			continue;
		double share = garbage_share(&sums[row->site],
					     profile->sites.items[row->site].flags & SITE_ESTIMATED);
		row->garbage_bytes = LESSER((uint64_t)(share * (double)row->resident_bytes), ledger->live);
		ledger->live -= row->garbage_bytes;
		ledger->garbage += row->garbage_bytes;
		for (int heap = 0; heap < GC_HEAP_COUNT; heap++)
			row->since_gc_bytes[heap] -= LESSER(row->since_gc_bytes[heap], row->garbage_bytes);
	}
	ledger->runtime_slack += ledger->garbage;
	ledger->flags |= LEDGER_COUNTS_GARBAGE;
}

void garbage_enter(struct profile *profile, const struct profile *summary)
{
	// A runtime's objects could not be read, or not all of them.
	ARRAY_EACH(note, &summary->notes)
		if (strcmp(profile_text(summary, note->kind), "holders_runtime") == 0)
			return;
	for (uint32_t row = 1; row < profile->ledgers.count; row++)
		if (is_same_moment(&profile->ledgers.items[row], &summary->heap_graphs.items[1]))
			correct_ledger(profile, row, summary);
}
