/// A pruned call tree with whole values, errors included. For all of a large tree, use walk.h.
#pragma once

#include "query/walk.h"

struct tree_node {
	uint32_t label, depth, joined_count; ///< As in `struct branch`.
	uint32_t parent;
	uint32_t end; ///< The row after its last descendant, which is its next sibling if it has one.
	struct value total, self;
};

/// Row 0 is the root. Each node is followed by its descendants, larger siblings first.
struct tree {
	ARRAY(struct tree_node) nodes;
};

struct tree *tree_new(const struct query *query, const struct tree_options *options);
void tree_free(struct tree *tree);
DEFINE_DROP(tree)
