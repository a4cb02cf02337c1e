/// Finds, for each path that has a row, how much of it other paths lead to as well, and which those are.
#include "base/memory.h"
#include "graph/holders/tables.h"

enum {
	MAX_NAMED = 3,
	MAX_PAIRS = 1 << 20,
};

struct sharer {
	uint32_t row, name;
	uint32_t last_node; ///< Each counts once, however many pointers it has from this name.
	uint64_t bytes;
};

struct sharers {
	ARRAY(struct sharer) all;
	struct map index;
};

static uint64_t *retained_by_node(const struct summary *summary)
{
	const struct object_graph *graph = summary->graph;
	uint64_t *retained = pages_new(graph->node_count * sizeof *retained);
	for (uint32_t i = 0; i < graph->index->count; i++)
		retained[graph->states[i].node] = summary_block_amount(summary, i).bytes;
	for (uint32_t node = graph->node_count; --node;)
		retained[summary->dominators.nodes[node].parent] += retained[node];
	return retained;
}

static uint32_t name_of(const struct summary *summary, uint32_t node)
{
	return summary->paths.paths.items[summary->paths.of_node[node]].name;
}

/// Whether the node has a row of its own, and is the first of that row below its dominator.
static bool starts_row(const struct summary *summary, uint32_t node)
{
	const struct path_tree *paths = &summary->paths;
	uint32_t path = paths->of_node[node];
	return summary->path_rows[path] != summary->path_rows[paths->paths.items[path].parent] &&
	       path != paths->of_node[summary->dominators.nodes[node].parent];
}

static void add_node(struct summary *summary, struct sharers *sharers, uint32_t node, uint64_t bytes)
{
	const struct predecessors *from = &summary->predecessors;
	const uint32_t row = summary->path_rows[summary->paths.of_node[node]];
	const uint32_t own_name = name_of(summary, node),
		       first_name = name_of(summary, summary->graph->nodes[node].parent);
	bool has_sharer = false;
	for (size_t i = from->first[node]; i < from->first[node + 1]; i++) {
		uint32_t source = from->sources[i] & NODE_MASK, name = name_of(summary, source);
		if (name == own_name || (name == first_name && from->sources[i] & EDGE_SAME_STEP) ||
		    dominators_include(&summary->dominators, node, source))
			continue;
		has_sharer = true;
		uint32_t known = map_get(&sharers->index, map_pair(row, name));
		if (!known && sharers->all.count < MAX_PAIRS)
			map_put(&sharers->index, map_pair(row, name),
				known = 1 + (uint32_t)array_add(&sharers->all, { row, name }));
		if (known && sharers->all.items[known - 1].last_node != node) {
			sharers->all.items[known - 1].last_node = node;
			sharers->all.items[known - 1].bytes += bytes;
		}
	}
	struct holder_path *stored = &summary->out->holder_paths.items[row];
	stored->shared_bytes =
		LESSER(stored->shared_bytes + (has_sharer ? bytes : 0), stored->retained.bytes);
}

static int compare_sharers(const void *left, const void *right)
{
	const struct sharer *a = left, *b = right;
	return a->row != b->row       ? COMPARE(a->row, b->row)
	       : a->bytes != b->bytes ? COMPARE(b->bytes, a->bytes)
				      : COMPARE(a->name, b->name);
}

static void name_sharers(struct summary *summary, struct sharers *sharers)
{
	array_sort(&sharers->all, compare_sharers);
	for (size_t first = 0, end = 0; first < sharers->all.count; first = end) {
		const struct sharer *all = sharers->all.items;
		SCOPED(array) struct buffer lines = { 0 };
		for (; end < sharers->all.count && all[end].row == all[first].row; end++) {
			if (end - first >= MAX_NAMED || all[end].bytes < all[first].bytes / 10)
				continue;
			SCOPED(memory)
			char *name = path_tree_spell(&summary->paths, summary->graph, all[end].name);
			buffer_add_text(&lines, lines.count ? "\n" : "");
			buffer_add_text(&lines, name);
		}
		buffer_add(&lines, "", 1);
		summary->out->holder_paths.items[all[first].row].sharers =
			profile_intern(summary->out, (char *)lines.items);
	}
}

void sharers_fill(struct summary *summary)
{
	const uint32_t node_count = summary->graph->node_count;
	uint64_t *retained = NULL;
	struct sharers sharers = { 0 };
	for (uint32_t node = 1; node < node_count; node++) {
		if (!path_tree_node_is_shared(&summary->paths, node) || !starts_row(summary, node))
			continue;
		retained = retained ? retained : retained_by_node(summary);
		add_node(summary, &sharers, node, retained[node]);
	}
	pages_free(retained, node_count * sizeof *retained);
	name_sharers(summary, &sharers);
	array_free(&sharers.all);
	map_free(&sharers.index);
}
