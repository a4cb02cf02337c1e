#include "query/size_lifetime.h"

#include "base/memory.h"

struct size_lifetime_grid *size_lifetime_grids(const struct query *query, enum grouping grouping,
					       const uint32_t *rows, size_t count)
{
	struct size_lifetime_grid *grids = NEW_ARRAY(struct size_lifetime_grid, count);
	SCOPED(memory) uint32_t *of_row = NEW_ARRAY(uint32_t, group_count(query, grouping));
	SCOPED(memory) uint32_t *of_site = NEW_ARRAY(uint32_t, query->profile->sites.count);
	for (uint32_t i = 0; i < count; i++)
		of_row[rows[i]] = i + 1;
	ARRAY_EACH(site, &query->sites)
		of_site[*site] = of_row[group_of(query, grouping, *site)];
	ARRAY_EACH(bin, &query->profile->histogram)
		if (of_site[bin->site])
			amount_add(&grids[of_site[bin->site] - 1].cells[bin->size_class][bin->lifetime_class],
				   bin->amount);
	return grids;
}

uint32_t *resizing_origins(const struct query *query)
{
	size_t label_count = group_count(query, GROUP_OWNER);
	uint32_t *origins = NEW_ARRAY(uint32_t, label_count);
	SCOPED(memory) uint64_t *most = NEW_ARRAY(uint64_t, label_count);
	SCOPED(memory) bool *selected = NEW_ARRAY(bool, query->profile->sites.count);
	ARRAY_EACH(site, &query->sites)
		selected[*site] = true;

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
