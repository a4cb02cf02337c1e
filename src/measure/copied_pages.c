/// Finds the pages that were copied because a process wrote to them after a fork.
#include "measure/copied_pages.h"

#include "account/accounts.h"
#include "base/memory.h"

struct search {
	const struct attribution_input *input;
	struct attribution *attribution;
	struct address_ranges duplicates; ///< Where the process has a page that no older one shares.
	struct address_ranges copied; ///< The pages of those that hold something inherited.
	struct map rows; ///< From a site to one more than the index of its `site_rss` row.
	uint64_t page_mask;
};

void drop_fork_group(struct fork_group *group)
{
	array_free(&group->resident);
	array_free(&group->forked);
}

/// The index of the first range that ends above the address.
static size_t first_above(const struct address_ranges *ranges, uint64_t address)
{
	size_t low = 0, high = ranges->count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (ranges->items[middle].end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/// Adds the parts of `range` that lie outside all of `holes`.
static void add_outside(struct address_ranges *out, struct address_range range,
			const struct address_ranges *holes)
{
	for (size_t i = first_above(holes, range.start);
	     i < holes->count && holes->items[i].start < range.end; i++) {
		if (holes->items[i].start > range.start)
			array_add(out, { range.start, holes->items[i].start });
		range.start = holes->items[i].end;
	}
	if (range.start < range.end)
		array_add(out, range);
}

/// A page that is still shared is a second copy only for the first of those who share it.
static void find_duplicates(const struct fork_group *group, const struct page_runs *runs,
			    struct address_ranges *out)
{
	const struct address_ranges *older = &group->resident, none = { 0 };
	ARRAY_EACH(run, runs)
		for (size_t i = first_above(older, run->start);
		     i < older->count && older->items[i].start < run->end; i++)
			add_outside(out,
				    (struct address_range){ GREATER(run->start, older->items[i].start),
							    LESSER(run->end, older->items[i].end) },
				    run->kind == PAGE_FORKED ? &group->forked : &none);
}

/// Enters something inherited, and returns how much of it lies on duplicates.
static uint64_t enter_range(struct search *search, uint64_t start, uint64_t end)
{
	const struct address_ranges *duplicates = &search->duplicates;
	struct address_ranges *copied = &search->copied;
	uint64_t bytes = 0;
	for (size_t i = first_above(duplicates, start);
	     i < duplicates->count && duplicates->items[i].start < end; i++) {
		uint64_t from = GREATER(start, duplicates->items[i].start),
			 to = LESSER(end, duplicates->items[i].end);
		bytes += to - from;
		struct address_range pages = { from & ~search->page_mask,
					       (to + search->page_mask) & ~search->page_mask };
		struct address_range *last = copied->count ? &copied->items[copied->count - 1] : NULL;
		if (last && pages.start >= last->start && pages.start <= last->end)
			raise_to(&last->end, pages.end);
		else
			array_add(copied, pages);
	}
	return bytes;
}

static void add_to_site(struct search *search, uint32_t site, uint64_t bytes)
{
	if (!bytes)
		return;
	if (!map_get(&search->rows, site))
		map_put(&search->rows, site,
			(uint32_t)array_add(&search->attribution->site_rss_rows, { site }) + 1);
	search->attribution->site_rss_rows.items[map_get(&search->rows, site) - 1].copied_bytes += bytes;
}

static void visit_block(void *context, uint64_t address, struct block block)
{
	struct search *search = context;
	if (block.born_us < search->input->born_us)
		add_to_site(search, block.site, enter_range(search, address, address + block.size));
}

static void find_copies(const struct fork_group *group, const struct attribution_input *input,
			struct attribution *attribution)
{
	struct search search = { input, attribution, .page_mask = (uint64_t)getpagesize() - 1 };
	find_duplicates(group, &input->pages->anonymous, &search.duplicates);
	live_table_each_sorted(input->blocks, visit_block, &search);
	ARRAY_EACH(module, &input->modules)
		enter_range(&search, module->start, module->end);
	// A runtime's pools hold blocks, old and new, and those have been looked at.
	SCOPED(array) struct address_ranges pieces = { 0 };
	ARRAY_EACH(mapping, &input->mappings) {
		pieces.count = 0;
		if (mapping->is_inherited)
			add_outside(&pieces, (struct address_range){ mapping->start, mapping->end },
				    &input->pools);
		ARRAY_EACH(piece, &pieces)
			add_to_site(&search, mapping->site, enter_range(&search, piece->start, piece->end));
	}
	address_ranges_tidy(&search.copied);
	ARRAY_EACH(range, &search.copied)
		attribution->ledger.copied += range->end - range->start;
	array_free(&search.duplicates);
	array_free(&search.copied);
	map_free(&search.rows);
}

void copied_pages_add(struct fork_group *group, const struct attribution_input *input,
		      struct attribution *attribution)
{
	if (group->resident.count && input->blocks)
		find_copies(group, input, attribution);
	ARRAY_EACH(run, &input->pages->anonymous) {
		array_add(&group->resident, { run->start, run->end });
		if (run->kind == PAGE_FORKED)
			array_add(&group->forked, { run->start, run->end });
	}
	address_ranges_tidy(&group->resident);
	address_ranges_tidy(&group->forked);
}
