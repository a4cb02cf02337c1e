/// Lists the distinct stacks of a query with their sites, for exports.
#include "query/paths.h"

#include "base/memory.h"
#include "query/stack_map.h"

struct builder {
	const struct stacks *stacks;
	struct paths *paths;
	bool lines;
	struct map index;
};

static uint32_t child(void *context, uint32_t parent, uint32_t label)
{
	struct builder *builder = context;
	label = builder->lines ? label : stacks_label(builder->stacks, label)->function;
	struct paths *paths = builder->paths;
	// A path's first child usually comes right after it, and then needs no place in the index.
	if (parent + 1 < paths->rows.count && paths->rows.items[parent + 1].parent == parent &&
	    paths->rows.items[parent + 1].label == label)
		return parent + 1;
	uint32_t row =
		parent + 1 == paths->rows.count ? 0 : map_get(&builder->index, map_pair(parent, label));
	if (row)
		return row;
	row = (uint32_t)array_add(&paths->rows, { parent, label });
	if (row != parent + 1)
		map_put(&builder->index, map_pair(parent, label), row);
	return row;
}

struct paths *paths_new(const struct query *query, const struct tree_options *options)
{
	struct paths *paths = NEW(struct paths);
	paths->next_site = NEW_ARRAY(uint32_t, query->profile->sites.count);
	array_extend(&paths->rows, 1);
	struct builder builder = { query->stacks, paths, options->lines };
	SCOPED(stack_map) struct stack_map map = { query->stacks, child, &builder };
	ARRAY_EACH(site, &query->sites) {
		uint32_t row =
			stack_map_follow(&map, stacks_end(query->stacks, stacks_node_of(query->stacks, *site),
							  options->fold_wrappers));
		paths->next_site[*site] = paths->rows.items[row].first_site;
		paths->rows.items[row].first_site = *site;
	}
	map_free(&builder.index);
	return paths;
}

void paths_free(struct paths *paths)
{
	if (!paths)
		return;
	array_free(&paths->rows);
	free(paths->next_site);
	free(paths);
}

struct value paths_value(const struct paths *paths, const struct query *query, const struct path *path)
{
	struct value sum = { 0 };
	for (uint32_t site = path->first_site; site; site = paths->next_site[site])
		query_add(query, site, &sum);
	return sum;
}
