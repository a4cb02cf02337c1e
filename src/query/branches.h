/// Finds the branches of a call tree again by their names: in another query, or in another profile.
#pragma once

#include "query/tree.h"

enum key_kind {
	KEY_NAME, ///< The function's name, as `diff` matches it. It outlasts changes to the program.
	KEY_FUNCTION, ///< Its name and its file.
	KEY_LINE, ///< Those, and the line.
};

/// A hash that is the same in every profile.
uint32_t label_key(const struct label *label, enum key_kind kind);

/// What identifies the branches of a tree with these options.
static inline enum key_kind tree_key_kind(const struct tree_options *options)
{
	return options->lines ? KEY_LINE : options->by_file ? KEY_FUNCTION : KEY_NAME;
}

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
