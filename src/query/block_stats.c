/// Adds up the sizes, lifetimes and resizes of the selected blocks.
#include "query/block_stats.h"

#include "base/memory.h"

static void add_resize(struct resizing_totals *sum, const struct resize *resize, bool is_inner)
{
	sum->count += resize->count;
	sum->moved_count += resize->moved_count;
	sum->copied_bytes += resize->copied_bytes;
	sum->grown_bytes += resize->grown_bytes;
	sum->inner_count += is_inner ? resize->count : 0;
}

bool *resizing_sites(const struct profile *profile)
{
	bool *resizes = NEW_ARRAY(bool, profile->sites.count);
	ARRAY_EACH(resize, &profile->resizes)
		resizes[resize->to_site] = true;
	return resizes;
}

/// Declares `bin` as a pointer to each bin of the sites that have a position.
#define BINS_EACH(bin, query, positions) \
	for (uint32_t site_ = 0; site_ < (query)->profile->sites.count; site_++) \
		for (struct bin_span bins_ = (positions)[site_] ? analysis_bins((query)->analysis, site_) \
								: (struct bin_span){ 0 }; \
		     bins_.first != bins_.end; bins_.first = bins_.end) \
			for (const struct histogram_bin *bin = bins_.first; bin != bins_.end; bin++)

/// `positions` has, for each site, one more than the index of its statistics, or 0.
static struct block_stats *gather(const struct query *query, const uint32_t *positions, size_t count)
{
	const struct profile *profile = query->profile;
	struct block_stats *all = NEW_ARRAY(struct block_stats, count);
	SCOPED(memory) bool *resizes = resizing_sites(profile);
	BINS_EACH(bin, query, positions) {
		struct block_stats *stats = &all[positions[bin->site] - 1];
		amount_add(&stats->all, bin->amount);
		amount_add(&stats->by_size[bin->size_class], bin->amount);
		amount_add(&stats->by_lifetime[bin->lifetime_class], bin->amount);
		if (resizes[bin->site])
			amount_add(&stats->resized, bin->amount);
		if (bin->freed_elsewhere)
			amount_add(&stats->freed_elsewhere, bin->amount);
		stats->estimated |= profile->sites.items[bin->site].flags & SITE_ESTIMATED;
	}
	ARRAY_EACH(resize, &profile->resizes) {
		uint32_t position = positions[resize->to_site];
		if (position)
			add_resize(&all[position - 1].resizing, resize,
				   resizes[resize->from_site] && positions[resize->from_site] == position);
	}
	return all;
}

/// By site: one more than the index of its group in `rows`, or 0. The caller frees them.
static uint32_t *site_positions(const struct query *query, enum grouping grouping, const uint32_t *rows,
				size_t count)
{
	SCOPED(memory) uint32_t *of_row = NEW_ARRAY(uint32_t, group_count(query, grouping));
	uint32_t *positions = NEW_ARRAY(uint32_t, query->profile->sites.count);
	for (uint32_t i = 0; i < count; i++)
		of_row[rows[i]] = i + 1;
	ARRAY_EACH(site, &query->sites)
		positions[*site] = of_row[group_of(query, grouping, *site)];
	return positions;
}

struct block_stats *block_stats_of_groups(const struct query *query, enum grouping grouping,
					  const uint32_t *rows, size_t count)
{
	SCOPED(memory) uint32_t *positions = site_positions(query, grouping, rows, count);
	return gather(query, positions, count);
}

struct size_lifetime_grid *size_lifetime_grids(const struct query *query, enum grouping grouping,
					       const uint32_t *rows, size_t count)
{
	struct size_lifetime_grid *grids = NEW_ARRAY(struct size_lifetime_grid, count);
	SCOPED(memory) uint32_t *positions = site_positions(query, grouping, rows, count);
	BINS_EACH(bin, query, positions)
		amount_add(&grids[positions[bin->site] - 1].cells[bin->size_class][bin->lifetime_class],
			   bin->amount);
	return grids;
}

struct block_stats *block_stats_of_listing(const struct query *query, const struct listing *listing,
					   size_t first, size_t count)
{
	SCOPED(memory) uint32_t *positions = NEW_ARRAY(uint32_t, query->profile->sites.count);
	for (uint32_t i = 0; i < count && first + i < listing->stacks.count; i++)
		for (uint32_t site = listing->first_site[listing->stacks.items[first + i].row]; site;
		     site = listing->next_site[site])
			positions[site] = i + 1;
	return gather(query, positions, count);
}

static bool *selected_sites(const struct query *query)
{
	bool *selected = NEW_ARRAY(bool, query->profile->sites.count);
	ARRAY_EACH(site, &query->sites)
		selected[*site] = true;
	return selected;
}

struct resizing_totals *resizing_of_groups(const struct query *query, enum grouping grouping)
{
	struct resizing_totals *totals = NEW_ARRAY(struct resizing_totals, group_count(query, grouping));
	SCOPED(memory) bool *selected = selected_sites(query);
	ARRAY_EACH(resize, &query->profile->resizes) {
		if (!selected[resize->to_site])
			continue;
		uint32_t row = group_of(query, grouping, resize->to_site);
		add_resize(&totals[row], resize, false);
	}
	return totals;
}

uint32_t *resizing_origins(const struct query *query)
{
	size_t label_count = group_count(query, GROUP_OWNER);
	uint32_t *origins = NEW_ARRAY(uint32_t, label_count);
	SCOPED(memory) uint64_t *most = NEW_ARRAY(uint64_t, label_count);
	SCOPED(memory) bool *selected = selected_sites(query);

	SCOPED(map) struct map rows = { 0 };
	SCOPED(array) ARRAY(uint64_t) counts = { 0 };
	array_add(&counts, 0);
	ARRAY_EACH(resize, &query->profile->resizes) {
		if (!selected[resize->to_site] || !resize->from_site)
			continue;
		uint32_t from = group_of(query, GROUP_OWNER, resize->from_site);
		uint32_t to = group_of(query, GROUP_OWNER, resize->to_site);
		if (from == to)
			continue;
		uint32_t row = map_get(&rows, map_pair(from, to));
		if (!row)
			map_put(&rows, map_pair(from, to), row = (uint32_t)array_add(&counts, 0));
		if ((counts.items[row] += resize->count) > most[to]) {
			most[to] = counts.items[row];
			origins[to] = from;
		}
	}
	return origins;
}

unsigned block_stats_median(const struct amount classes[HISTOGRAM_CLASS_COUNT])
{
	uint64_t total = 0, below = 0;
	for (unsigned i = 0; i < HISTOGRAM_CLASS_COUNT; i++)
		total += classes[i].count;
	for (unsigned i = 0; i < HISTOGRAM_CLASS_COUNT; i++)
		if ((below += classes[i].count) > total / 2)
			return i;
	return 0;
}
