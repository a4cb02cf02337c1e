/// Looks for the place in a doubly linked list at which the walks from its two ends met.
#include "graph/holders/list_ends.h"

#include "base/memory.h"

#include <string.h>

enum {
	/// A link has few pointers to it, and the limit keeps the search linear.
	MAX_SOURCES = 8
};

static uint32_t source_at(const struct object_graph *graph, const struct predecessors *from, size_t index)
{
	return object_graph_owner(graph, from->sources[index] & NODE_MASK);
}

static size_t sources_end(const struct predecessors *from, uint32_t node)
{
	return LESSER((size_t)from->first[node + 1], (size_t)from->first[node] + MAX_SOURCES);
}

static bool has_source(const struct object_graph *graph, const struct predecessors *from, uint32_t node,
		       uint32_t source)
{
	for (size_t i = from->first[node]; i < sources_end(from, node); i++)
		if (source_at(graph, from, i) == source)
			return true;
	return false;
}

static bool is_element(const struct object_graph *graph, const struct object_node *node)
{
	return strcmp(string_pool_text(&graph->texts, graph->steps.items[node->step].text), "[*]") == 0;
}

/// Two members of one object, or two variables. The buckets of a hash table are no ends of a list.
static bool are_siblings(const struct object_graph *graph, const struct object_node *a,
			 const struct object_node *b)
{
	const uint32_t left = object_graph_owner(graph, a->parent),
		       right = object_graph_owner(graph, b->parent);
	return (left == right ||
		(graph->nodes[left].block == NODE_IS_ROOT && graph->nodes[right].block == NODE_IS_ROOT)) &&
	       !is_element(graph, a) && !is_element(graph, b);
}

struct map list_ends_find(const struct object_graph *graph, const struct predecessors *predecessors)
{
	struct map other_ends = { 0 };
	// For a node that was reached by a link, the node at which that run of links began.
	uint32_t *ends = pages_new(graph->node_count * sizeof *ends);
	for (uint32_t row = 1; row < graph->node_count; row++) {
		const struct object_node *node = &graph->nodes[row];
		if (!object_node_is_block(node) || !(graph->steps.items[node->step].flags & STEP_LINK))
			continue;
		const uint32_t before = object_graph_owner(graph, node->parent);
		// A list's head may be a link by itself, which lies in a variable.
		ends[row] = ends[before]                                  ? ends[before]
			    : object_node_is_block(&graph->nodes[before]) ? before
									  : row;
		for (size_t i = predecessors->first[row]; i < sources_end(predecessors, row); i++) {
			const uint32_t neighbour = source_at(graph, predecessors, i);
			const uint32_t first = LESSER(ends[row], ends[neighbour]),
				       last = GREATER(ends[row], ends[neighbour]);
			if (first && first != last && has_source(graph, predecessors, neighbour, row) &&
			    are_siblings(graph, &graph->nodes[first], &graph->nodes[last]))
				map_put(&other_ends, last, first);
		}
	}
	pages_free(ends, graph->node_count * sizeof *ends);
	return other_ends;
}
