/// Finds that much of what R or Julia held at the end is garbage, or may be because no collection had looked
/// at it.
#include "query/uncollected.h"
#include "base/memory.h"
#include "base/units.h"
#include "query/findings/finders.h"

#define LEAST_UNCOLLECTED_BYTES (64 * MIB)

static const struct {
	const char *name, *remedy;
} runtimes[GC_HEAP_COUNT] = {
	[GC_HEAP_R] = { "R",
			"Call gc() once they are no longer needed. It frees those that nothing refers to." },
	[GC_HEAP_JULIA] = { "Julia", "Call GC.gc() once they are no longer needed, or start julia with "
				     "--heap-size-hint to make it collect sooner." },
};

static void find_in_heap(const struct query *query, const struct ledger_sum *end, enum gc_heap wanted,
			 struct findings *findings)
{
	SCOPED(memory) uint64_t *by_owner = NEW_ARRAY(uint64_t, query->stacks->labels.count);
	const bool is_certain = end->sum.flags & LEDGER_COUNTS_GARBAGE;
	uint64_t total = 0;
	uint32_t top = LABEL_NONE;
	SITE_RSS_EACH(row, query->analysis) {
		enum gc_heap heap = wanted;
		bool is_chosen = row->ledger == end->rows.items[0] && query->allowed_sites[row->site];
		uint64_t bytes = !is_chosen   ? 0
				 : is_certain ? uncollected_garbage_in_row(query, row, &heap)
					      : uncollected_in_row(query, row, &heap);
		if (!bytes || heap != wanted)
			continue;
		uint32_t owner = stacks_owner(query->stacks, row->site);
		total += bytes;
		by_owner[owner] += bytes;
		top = by_owner[owner] > by_owner[top] ? owner : top;
	}
	if (total < GREATER(LEAST_UNCOLLECTED_BYTES, end->total / 4))
		return;
	bool has_place = by_owner[top] >= total / 2;
	uint64_t bytes = has_place ? by_owner[top] : total;
	findings_add(findings, (struct finding){ "uncollected", has_place ? top : LABEL_NONE, bytes },
		     runtimes[wanted].remedy,
		     "At the end, %s of objects%s %s: %s's garbage collector had not %s them yet.",
		     format_size(bytes).text, has_place ? " from here" : "",
		     is_certain ? "were garbage that nothing referred to" : "may have been garbage",
		     runtimes[wanted].name, is_certain ? "freed" : "looked at");
}

void find_uncollected(const struct query *query, struct findings *findings)
{
	SCOPED(ledger_sum) struct ledger_sum end = { 0 };
	if (!ledger_sum_at_end(query, &end))
		return;
	for (enum gc_heap heap = 0; heap < GC_HEAP_COUNT; heap++)
		find_in_heap(query, &end, heap, findings);
}
