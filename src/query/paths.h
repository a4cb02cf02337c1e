/// The distinct stacks of a query as they are shown, each with its sites. For exports that give several
/// metrics for every stack, where walk.h gives one.
#pragma once

#include "query/walk.h"

/// A stack: its innermost label, and the earlier path of its callers. Path 0 is the empty stack.
struct path {
	uint32_t parent, label;
	uint32_t first_site; ///< 0 if no selected site ends here. The others follow through `next_site`.
};

struct paths {
	ARRAY(struct path) rows;
	uint32_t *next_site;
};

/// Heeds `lines` and `fold_wrappers`. Sites without a stack get the path of LABEL_NO_STACK.
struct paths *paths_new(const struct query *query, const struct tree_options *options);
void paths_free(struct paths *paths);
DEFINE_DROP(paths)

/// What the sites of `path` have of `query`, which is the paths' own query or one borrowed from it.
struct value paths_value(const struct paths *paths, const struct query *query, const struct path *path);
