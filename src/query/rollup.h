/// A query's weight rolled up by function, line, file or any other class of labels, with the calls between
/// the classes. A class that recurs in a stack counts once for it.
#pragma once

#include "query/query.h"

/// A sum of the count or the bytes, whichever the metric ranks by.
struct subtotal {
	uint64_t weight;
	struct uncertainty uncertainty;
};

struct reading subtotal_reading(const struct query *query, struct subtotal subtotal);

/// The stacks that have any weight, laid out so that each rollup is one pass through memory.
struct call_tree;

/// With `fold_wrappers`, each stack ends at the user's own frame. `query` must outlive the result.
struct call_tree *call_tree_new(const struct query *query, bool fold_wrappers);
void call_tree_free(struct call_tree *tree);
DEFINE_DROP(call_tree)

struct call {
	uint32_t caller, callee; ///< Classes; never the same one.
	struct subtotal subtotal;
	bool direct; ///< In some stack, no frame lies between the two.
};

struct rollup {
	/// By class: the weight of the stacks that end in it, and of those that pass through it.
	struct subtotal *self, *total;
	ARRAY(struct call) calls; ///< In no order. None has a weight of 0.
};

/// `class_of` gives each label the label that stands for its class, or LABEL_NONE to pass over it.
struct rollup *rollup_new(const struct call_tree *tree, const uint32_t *class_of, bool with_calls);
void rollup_free(struct rollup *rollup);
DEFINE_DROP(rollup)

/// Classes for rollup_new(), which the caller frees. The first tells apart the functions of one name in
/// different files, and the last two pass over labels without a line.
uint32_t *classes_by_function(const struct stacks *stacks);
uint32_t *classes_by_line(const struct stacks *stacks);
uint32_t *classes_by_file(const struct stacks *stacks);

/// Classes for a call graph of at most `limit` functions: those that allocate most, and those at which the
/// weight divides or meets. `functions` is a rollup by function, with calls.
uint32_t *classes_for_graph(const struct stacks *stacks, const struct rollup *functions, size_t limit);
