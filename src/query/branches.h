/// Finds the branches of a call tree again by their names: in another query, or in another profile.
#pragma once

#include "query/tree.h"

/// A hash of the function's name, and with `lines` of the line too. It is the same in every profile.
uint32_t label_key(const struct label *label, bool lines);

struct branch_path {
	uint32_t *items; ///< The keys of the labels, from the root's child on.
	size_t count, capacity;
};

/// Leaves out the sites whose stacks do not pass through the branch at `path`.
void query_keep_branch(struct query *query, const struct tree_options *options,
		       const struct branch_path *path);

/// What `other` has in each row of `tree`, which was made from `stacks` with `options`. A row of joined
/// siblings gets nothing. The caller frees the values.
struct value *tree_values_in(const struct tree *tree, const struct stacks *stacks,
			     const struct tree_options *options, const struct query *other);
