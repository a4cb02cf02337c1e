/// Joins the nodes of a dominator tree that are reached through the same members into paths, such as
/// `server->expired[*]->body`.
#pragma once

#include "graph/holders/dominators.h"

/// A spelling: the earlier name that it goes on from, and one more step.
struct path_name {
	uint32_t before;
	uint32_t step; ///< Only its own text counts.
	uint32_t root_step;
	uint32_t type; ///< Of the first block that had this name.
	uint32_t owned_type; ///< Of the first that such a block owns with no further name, as a map's node
			     ///< does.
	uint32_t repeats; ///< The earlier name on its way that ends in the same step, or 0.
	uint8_t depth;
	bool is_linked; ///< Its blocks form a list or a tree.
};

struct path {
	uint32_t parent; ///< The earlier path that retains all of this one.
	uint32_t name;
	uint8_t depth;
};

/// Row 0 of `names` and of `paths` is the top.
struct path_tree {
	ARRAY(struct path_name) names;
	ARRAY(struct path) paths;
	uint32_t *of_node;
	uint64_t *is_shared; ///< A bit for each node that other paths than its own lead to.
	size_t node_count;
	bool is_cut; ///< There were too many, so some of the deepest count to those above them.
};

struct path_tree path_tree_new(const struct object_graph *graph, const struct predecessors *predecessors,
			       const struct dominators *dominators);
void drop_path_tree(struct path_tree *paths);

/// The caller frees it.
char *path_tree_spell(const struct path_tree *paths, const struct object_graph *graph, uint32_t name);

static inline bool path_tree_node_is_shared(const struct path_tree *paths, uint32_t node)
{
	return paths->is_shared[node / 64] >> node % 64 & 1;
}
