/// Compares two queries stack by stack, either of two profiles or of two moments of one.
///
/// Stacks are matched by the names of their functions, so lines, addresses and inlining do not matter. Code
/// without a name keeps its offset if both profiles have that very file, and is otherwise one frame for the
/// whole module.
#pragma once

#include "query/heaviest.h"
#include "query/query.h"

enum side {
	SIDE_OLD,
	SIDE_NEW,
	SIDE_COUNT
};

/// A stack of functions, with what it and its callees have on each side.
struct diff_node {
	uint32_t parent; ///< An earlier row. Row 0 is the empty stack, and has the totals.
	uint32_t function;
	uint64_t weights[SIDE_COUNT];
};

struct diff_function {
	/// The line that was seen to allocate, or else any; from the new side if it has the function.
	struct label label;
	const struct label *source; ///< What `label` was copied from, among the labels of either side.
	struct value values[SIDE_COUNT]; ///< Of the stacks that end in it.
};

struct diff_stack {
	uint32_t node;
	struct value values[SIDE_COUNT]; ///< Without its callees.
};

struct diff {
	const struct query *sides[SIDE_COUNT];
	ARRAY(struct diff_node) nodes;
	ARRAY(struct diff_function) functions; ///< Row 0 is a blank.
	ARRAY(struct diff_stack) stacks; ///< Those with any weight of their own on either side.
	struct value totals[SIDE_COUNT];
	struct string_pool names; ///< Private.
};

/// Both queries have the same metric, and must outlive the result. A NULL `old` stands for nothing at all.
/// With `fold_wrappers`, each stack ends at the user's own frame.
struct diff *diff_new(const struct query *old, const struct query *new, bool fold_wrappers);
void diff_free(struct diff *diff);
DEFINE_DROP(diff)

/// The length of a name without the suffixes that optimisers give to their copies of a function.
size_t function_stem_length(const char *name);
/// Whether `theirs` has the very file that `module` of `ours` is, so that offsets in it mean the same.
bool module_is_in_both(const struct profile *ours, const struct module *module, const struct profile *theirs);

/// Whether the totals of `metric` can be compared too. Moments suit only the metric that was asked for.
bool diff_has_total(const struct diff *diff, const struct metric *metric);

/// The new figure less the old one.
struct change {
	struct reading size; ///< Its error covers both sides.
	int sign; ///< -1, 0 or 1.
};

struct change change_between(struct reading old, struct reading new);
struct change diff_change(const struct diff *diff, const struct value values[SIDE_COUNT]);

/// Fill the empty `rows` with the `limit` functions, or stacks, that changed most in the direction of `sign`;
/// 0 takes both. A change within its own error is none. They return how many changed in all.
size_t diff_rank_functions(const struct diff *diff, int sign, size_t limit, struct weighted_rows *rows);
size_t diff_rank_stacks(const struct diff *diff, int sign, size_t limit, struct weighted_rows *rows);

/// For each function, the node of its stack that changed most in the direction of `sign`, or 0.
/// The caller frees them.
uint32_t *diff_main_stacks(const struct diff *diff, int sign);

static inline const struct label *diff_label(const struct diff *diff, uint32_t node)
{
	return &diff->functions.items[diff->nodes.items[node].function].label;
}

/// Replaces the contents of `nodes` with `node` and its callers, outermost first.
void diff_expand(const struct diff *diff, uint32_t node, struct label_list *nodes);
