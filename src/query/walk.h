/// Visits the call tree of a query without building it. Stacks that read the same are joined, and what
/// lies below the threshold is never looked at. Nothing recurses, so depth is no danger.
#pragma once

#include "query/query.h"

/// A zeroed one is the whole tree, from the top, by function.
struct tree_options {
	bool bottom_up; ///< From where the blocks were allocated toward the callers.
	bool lines; ///< Tell the lines of a function apart.
	bool by_file; ///< Tell apart the functions of one name in different files.
	bool fold_wrappers; ///< End each stack at the user's own frame.
	/// Siblings below this part of the total (0 to 1) are joined in one last branch, with no children.
	double threshold;
	uint32_t max_depth; ///< 0 for any.
};

struct branch {
	uint32_t label; ///< LABEL_NONE for the root, and for joined siblings.
	uint32_t depth; ///< 0 for the root. The parent is the latest branch with a smaller one.
	uint32_t joined_count; ///< How many small siblings it stands for, or 0.
	uint64_t weight;
	/// The part of `weight` that is in no child. At the root, that of the sites with an empty stack.
	uint64_t self_weight;
};

/// Return false to stop the walk.
typedef bool branch_visitor(const struct branch *branch, void *context);

/// Visits parents before children, and larger siblings first. Only the root may have no weight.
void walk_tree(const struct query *query, const struct tree_options *options, branch_visitor *visit,
	       void *context);

/// The same. The result, which the caller frees, tells for each node of `query->stacks` with any weight of
/// its own in which branch that ended, counting visits from 0. Nodes are those of stacks_end().
uint32_t *walk_tree_mapped(const struct query *query, const struct tree_options *options,
			   branch_visitor *visit, void *context);
