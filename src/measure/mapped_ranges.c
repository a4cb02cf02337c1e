/// Finds how much of each recorded mapping is resident.
#include "measure/mapped_ranges.h"

#include "measure/attribution.h"
#include "measure/loaded_files.h"
#include "profile/mappings.h"

struct copying {
	const struct address_space *space;
	struct mapped_ranges *ranges;
};

static void copy_range(void *context, uint64_t start, struct block block)
{
	const struct copying *copying = context;
	array_add(copying->ranges,
		  { start, start + block.size, block.site, block.born_us < copying->space->born_us });
}

void mapped_ranges_copy(const struct profile *profile, const struct address_space *space,
			struct mapped_ranges *out)
{
	unsigned resource = profile_mapping_resource(profile);
	if (resource && space->tables[resource])
		live_table_each_sorted(space->tables[resource], copy_range, &(struct copying){ space, out });
}

/// Private pages count in full, and the others by `share`.
static double resident_bytes(const struct page_runs *runs, const struct mapped_range *range, double share)
{
	size_t low = 0, high = runs->count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (runs->items[middle].end <= range->start)
			low = middle + 1;
		else
			high = middle;
	}
	double bytes = 0;
	for (; low < runs->count && runs->items[low].start < range->end; low++) {
		const struct page_run *run = &runs->items[low];
		bytes += (double)(LESSER(run->end, range->end) - GREATER(run->start, range->start)) *
			 (run->kind == PAGE_PRIVATE ? 1 : share);
	}
	return bytes;
}

/// The process's average share of the kind of pages that the range has.
static double file_share(const struct resident_pages *pages, const struct mapped_range *range)
{
	const struct proc_area *area = loaded_area_at(&pages->areas, range->start);
	if (area && area->shared && pages->whole.shared)
		return (double)pages->share.shared / (double)pages->whole.shared;
	return (double)pages->share.files / (double)GREATER(pages->whole.files, 1);
}

void mapped_ranges_add_site_rss(const struct mapped_ranges *ranges, const struct resident_pages *pages,
				bool alone, struct attribution *attribution)
{
	double forked_share = alone ? 1 : pages->forked_share;
	SCOPED(map) struct map rows = { 0 };
	ARRAY_EACH(range, ranges) {
		attribution->has_inherited |= range->is_inherited;
		if (range->is_inherited && alone)
			continue;
		if (!map_get(&rows, range->site))
			map_put(&rows, range->site,
				(uint32_t)array_add(&attribution->site_rss_rows, { range->site }) + 1);
		struct site_rss *site_rss =
			&attribution->site_rss_rows.items[map_get(&rows, range->site) - 1];
		site_rss->resident_bytes +=
			(uint64_t)(resident_bytes(&pages->anonymous, range, forked_share) +
				   resident_bytes(&pages->mapped, range,
						  alone ? 1 : file_share(pages, range)));
		if (!range->is_inherited)
			amount_add(&site_rss->asked, (struct amount){ 1, range->end - range->start });
	}
}
