/// Lays the blocks and heaps that a walk has found over the process's resident pages.
#include "inspect/ledger.h"

#include "base/units.h"
#include "measure/spans.h"
#include "profile/allocators.h"

#include <inttypes.h>

/// A smaller mapping gets no row of its own.
#define MIN_NAMED_BYTES MIB

static int compare_spans(const void *a, const void *b)
{
	return COMPARE(((const struct span *)a)->start, ((const struct span *)b)->start);
}

/// What lies outside every heap is a mapping of the program's. Its stacks and globals are known otherwise.
static void add_mappings(const struct inspection *inspection, const struct proc_areas *areas,
			 struct string_pool *names, struct spans *spans)
{
	SCOPED(array) struct address_ranges taken = { 0 };
	ARRAY_EACH(span, spans)
		array_add(&taken, { span->start, span->end });
	ARRAY_EACH(chunk, &inspection->walk.mapped_chunks)
		array_add(&taken, *chunk);
	address_ranges_tidy(&taken);
	size_t next = 0;
	ARRAY_EACH(area, areas) {
		for (uint64_t at = area->start, end; !area->inode && at < area->end; at = end) {
			while (next < taken.count && taken.items[next].end <= at)
				next++;
			bool is_taken = next < taken.count && taken.items[next].start <= at;
			end = next == taken.count ? area->end
						  : LESSER(area->end, is_taken ? taken.items[next].end
									       : taken.items[next].start);
			if (is_taken)
				continue;
			const char *name =
				end - at < MIN_NAMED_BYTES ? NULL
				: *area->name
					? area->name
					: string_pool_format(names, "anonymous mapping at %#" PRIx64, at);
			array_add(spans, { at, end, SPAN_MAPPING, .name = name });
		}
	}
}

struct ledger inspection_measure(struct inspection *inspection, const struct resident_pages *pages,
				 struct ledger_store *store)
{
	const struct heap_walk *walk = &inspection->walk;
	const uint64_t page_mask = (uint64_t)getpagesize() - 1;
	SCOPED(array) struct spans spans = { 0 };
	struct string_pool names = { 0 };
	ARRAY_EACH(segment, &walk->segments)
		array_add(&spans,
			  { segment->start & ~page_mask, (segment->end + page_mask) & ~page_mask,
			    segment->is_main ? SPAN_MAIN_HEAP : SPAN_ARENA, .name = ALLOCATOR_GLIBC });
	add_mappings(inspection, &pages->areas, &names, &spans);
	array_sort(&spans, compare_spans);

	SCOPED(array) struct address_ranges modules = { 0 };
	ARRAY_EACH(module, &inspection->modules)
		array_add(&modules,
			  { module->placement.start, (module->placement.end + page_mask) & ~page_mask });
	address_ranges_tidy(&modules);
	struct attribution *attribution = attribution_new(
		&(struct attribution_input){
			pages, &inspection->space->heap, .site_count = inspection->accounts->site_count,
			.modules = modules, .pools = walk->pools, .known_spans = &spans,
			.gaps_unknown = walk->missed_bytes > resident_pages_whole_bytes(pages) / 100 },
		true);
	string_pool_free(&names);

	struct ledger *ledger = &attribution->ledger;
	ledger->process = inspection->process.row;
	ledger->files = pages->whole.files;
	ledger->shared = pages->whole.shared;
	ledger->flags &= (uint8_t)~LEDGER_COUNTS_UNCOLLECTED;
	ledger->flags |=
		inspection->accounts->profile->run.inspected == INSPECTED_RUNNING ? LEDGER_ESTIMATED : 0;
	struct attribution *at_end = attribution_copy(attribution);
	at_end->ledger.occasion = OCCASION_END;
	ledger_store_add(store, attribution);
	ledger_store_add(store, at_end);
	return *ledger;
}
