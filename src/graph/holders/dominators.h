/// Finds the dominator tree of a graph: a node dominates those that cannot be reached without it.
#pragma once

#include "graph/objects/object_graph.h"

/// For each node, the sources of its edges other than its parent's, with their EDGE_SAME_STEP.
struct predecessors {
	uint32_t *first; ///< By node, and one more.
	uint32_t *sources;
	size_t node_count, edge_count;
};

/// Takes the graph's `edges`.
struct predecessors predecessors_new(struct object_graph *graph);
void drop_predecessors(struct predecessors *predecessors);

struct dominator {
	uint32_t parent; ///< Its nearest dominator, which is an earlier node.
	/// In a walk of the tree from the top, its place and that of the first node that it does not
	/// dominate.
	uint32_t first, end;
};

struct dominators {
	struct dominator *nodes;
	size_t count;
};

/// Takes time in proportion to the edges times the logarithm of the nodes, and no recursion.
struct dominators dominators_new(const struct object_node *nodes, const struct predecessors *predecessors);
void drop_dominators(struct dominators *dominators);

static inline bool dominators_include(const struct dominators *dominators, uint32_t upper, uint32_t lower)
{
	const struct dominator *above = &dominators->nodes[upper];
	return dominators->nodes[lower].first - above->first < above->end - above->first;
}
