#include "query/paths.h"

#include "base/memory.h"

struct builder {
	const struct stacks *stacks;
	struct paths *paths;
	bool lines;
	struct map index;
	uint32_t *path_of_node; ///< Plus 1, of the node with all its labels; 0 until known.
	ARRAY(uint32_t) pending;
};

static uint32_t child(struct builder *builder, uint32_t parent, uint32_t label)
{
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

static uint32_t extend(struct builder *builder, uint32_t path, uint32_t node, uint32_t max_labels)
{
	struct label_span labels = stacks_frame_labels(builder->stacks, builder->stacks->nodes[node].frame);
	for (uint32_t i = 0; i < labels.count && i < max_labels; i++)
		path = child(builder, path, labels.items[i]);
	return path;
}

static uint32_t path_of(struct builder *builder, struct stack_end end)
{
	if (!end.count)
		return child(builder, 0, LABEL_NO_STACK);
	uint32_t node = builder->stacks->nodes[end.node].parent;
	for (; !builder->path_of_node[node]; node = builder->stacks->nodes[node].parent)
		array_add(&builder->pending, node);
	uint32_t path = builder->path_of_node[node] - 1;
	while (builder->pending.count) {
		node = builder->pending.items[--builder->pending.count];
		path = extend(builder, path, node, UINT32_MAX);
		builder->path_of_node[node] = path + 1;
	}
	return extend(builder, path, end.node, end.count);
}

struct paths *paths_new(const struct query *query, const struct tree_options *options)
{
	struct paths *paths = NEW(struct paths);
	paths->next_site = NEW_ARRAY(uint32_t, query->profile->sites.count);
	array_extend(&paths->rows, 1);
	SCOPED(memory) uint32_t *path_of_node = NEW_ARRAY(uint32_t, query->stacks->node_count);
	path_of_node[0] = 1;
	struct builder builder = { query->stacks, paths, options->lines, .path_of_node = path_of_node };
	ARRAY_EACH(site, &query->sites) {
		uint32_t row =
			path_of(&builder, stacks_end(query->stacks, stacks_node_of(query->stacks, *site),
						     options->fold_wrappers));
		paths->next_site[*site] = paths->rows.items[row].first_site;
		paths->rows.items[row].first_site = *site;
	}
	map_free(&builder.index);
	array_free(&builder.pending);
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

void columns_choose(const struct query *query, struct columns *out)
{
	out->count = 0;
	out->queries[out->count++] = *query;
	for (size_t i = 0; i < metric_count && out->count < MAX_COLUMNS; i++)
		if (metrics[i] != query->metric && query_supports(query, metrics[i]))
			out->queries[out->count++] = query_with_metric(query, metrics[i]);
}
