/// Walks the call tree of a query without building it. A branch is a set of cursors, each within one node. To
/// expand it, move each cursor on by one label, and sort them by the label that they reach.
#include "query/walk.h"

#include "base/memory.h"

#include <math.h>
#include <string.h>

/// In a map of nodes to branches: the branch holds all that this node calls, too.
#define WITH_CALLEES (UINT32_C(1) << 31)

struct cursor {
	struct stack_end at;
	/// Bottom-up, the node where it set out. Top-down, the count of labels at which the stacks that it
	/// carries end, or 0 if they go on into the node's callees.
	uint32_t errand;
	uint32_t label;
	uint64_t weight;
};

struct pending {
	struct branch branch;
	size_t cursor_count;
};

struct walker {
	const struct stacks *stacks;
	const struct tree_options *options;
	uint64_t least_weight;
	uint64_t *weights; ///< By node: its own, and top-down also its callees'.
	uint32_t *first_callee, *next_callee; ///< Of the nodes with any weight.
	uint32_t *branch_of; ///< May be NULL.
	uint32_t visit_count;

	/// Two stacks: the last pending branch owns the last cursors.
	ARRAY(struct pending) pending;
	ARRAY(struct cursor) cursors;
	ARRAY(struct cursor) moved;
	ARRAY(struct pending) children;
	ARRAY(uint32_t) unentered;
	size_t *slots; ///< By label, while one branch is expanded; otherwise 0.
};

static void drop_walker(struct walker *walker)
{
	free(walker->weights);
	free(walker->first_callee);
	free(walker->next_callee);
	free(walker->slots);
	array_free(&walker->pending);
	array_free(&walker->cursors);
	array_free(&walker->moved);
	array_free(&walker->children);
	array_free(&walker->unentered);
}

static void move_to(struct walker *walker, struct stack_end at, uint32_t errand, uint64_t weight)
{
	uint32_t label = stacks_innermost(walker->stacks, at);
	if (!walker->options->lines)
		label = walker->options->by_file ? label_definition(stacks_label(walker->stacks, label))
						 : stacks_label(walker->stacks, label)->function;
	array_add(&walker->moved, { at, errand, label, weight });
}

static uint32_t label_count(const struct walker *walker, uint32_t node)
{
	return stacks_frame_labels(walker->stacks, walker->stacks->nodes[node].frame).count;
}

static void enter_callees(struct walker *walker, uint32_t caller)
{
	array_add(&walker->unentered, caller);
	while (walker->unentered.count) {
		caller = walker->unentered.items[--walker->unentered.count];
		for (uint32_t node = walker->first_callee[caller]; node; node = walker->next_callee[node]) {
			if (!label_count(walker, node)) {
				array_add(&walker->unentered, node);
				continue;
			}
			uint64_t below = 0;
			for (uint32_t callee = walker->first_callee[node]; callee;
			     callee = walker->next_callee[callee])
				below += walker->weights[callee];
			struct stack_end first = { node, 1 };
			if (below)
				move_to(walker, first, 0, below);
			if (below != walker->weights[node])
				move_to(walker, first,
					stacks_end(walker->stacks, node, walker->options->fold_wrappers)
						.count,
					walker->weights[node] - below);
		}
	}
}

/// Notes that the cursor's stacks end in the branch being visited.
static void settle(struct walker *walker, const struct cursor *cursor)
{
	if (!walker->branch_of)
		return;
	if (walker->options->bottom_up)
		walker->branch_of[cursor->errand] = walker->visit_count;
	else if (cursor->errand)
		walker->branch_of[cursor->at.node] = walker->visit_count;
	else
		for (uint32_t node = walker->first_callee[cursor->at.node]; node;
		     node = walker->next_callee[node])
			walker->branch_of[node] = walker->visit_count | WITH_CALLEES;
}

/// False if its stacks end here.
static bool advance(struct walker *walker, const struct cursor *cursor)
{
	struct stack_end at = cursor->at;
	if (walker->options->bottom_up) {
		at = stacks_caller(walker->stacks, at);
		if (!at.count)
			return false;
	} else if (at.count == cursor->errand) {
		return false;
	} else if (at.count++ == label_count(walker, at.node)) {
		enter_callees(walker, at.node);
		return true;
	}
	move_to(walker, at, cursor->errand, cursor->weight);
	return true;
}

static int compare_lightest_first(const void *left, const void *right)
{
	const struct branch *a = left, *b = right;
	return a->weight != b->weight ? COMPARE(a->weight, b->weight) : COMPARE(b->label, a->label);
}

static void count_children(struct walker *walker, uint32_t depth)
{
	walker->children.count = 0;
	ARRAY_EACH(cursor, &walker->moved) {
		size_t *slot = &walker->slots[cursor->label];
		if (!*slot)
			*slot = 1 + array_add(&walker->children, { { cursor->label, depth } });
		struct pending *child = &walker->children.items[*slot - 1];
		child->branch.weight += cursor->weight;
		child->cursor_count++;
	}
	if (walker->children.count > 1)
		array_sort(&walker->children, compare_lightest_first);
}

/// Turns the moved cursors into pending branches, with the heaviest on top.
static void push_children(struct walker *walker, uint32_t depth)
{
	count_children(walker, depth);
	struct pending joined = { { LABEL_NONE, depth } };
	size_t end = walker->cursors.count;
	ARRAY_EACH(child, &walker->children) {
		walker->slots[child->branch.label] = end;
		end += child->cursor_count;
		if (child->branch.weight < walker->least_weight) {
			joined.branch.weight += child->branch.weight;
			joined.branch.joined_count++;
			joined.cursor_count += child->cursor_count;
		}
	}
	if (joined.cursor_count)
		array_add(&walker->pending, joined);
	for (size_t i = joined.branch.joined_count; i < walker->children.count; i++)
		array_add(&walker->pending, walker->children.items[i]);

	array_reserve(&walker->cursors, end);
	walker->cursors.count = end;
	ARRAY_EACH(cursor, &walker->moved)
		walker->cursors.items[walker->slots[cursor->label]++] = *cursor;
	ARRAY_EACH(child, &walker->children)
		walker->slots[child->branch.label] = 0;
	walker->moved.count = 0;
}

static struct branch expand_next(struct walker *walker)
{
	struct pending next = walker->pending.items[--walker->pending.count];
	bool last = next.branch.joined_count || next.branch.depth == walker->options->max_depth;
	walker->cursors.count -= next.cursor_count;
	const struct cursor *cursors = walker->cursors.items + walker->cursors.count;
	for (size_t i = 0; i < next.cursor_count; i++) {
		if (last || !advance(walker, &cursors[i])) {
			next.branch.self_weight += cursors[i].weight;
			settle(walker, &cursors[i]);
		}
	}
	push_children(walker, next.branch.depth + 1);
	return next.branch;
}

static void start_top_down(struct walker *walker)
{
	const struct stacks *stacks = walker->stacks;
	walker->first_callee = NEW_ARRAY(uint32_t, stacks->node_count);
	walker->next_callee = NEW_ARRAY(uint32_t, stacks->node_count);
	for (uint32_t node = (uint32_t)stacks->node_count; --node;) {
		if (!walker->weights[node])
			continue;
		uint32_t parent = stacks->nodes[node].parent;
		walker->weights[parent] += walker->weights[node];
		walker->next_callee[node] = walker->first_callee[parent];
		walker->first_callee[parent] = node;
	}
	enter_callees(walker, 0);
}

static void start_bottom_up(struct walker *walker)
{
	for (uint32_t node = 1; node < walker->stacks->node_count; node++)
		if (walker->weights[node])
			move_to(walker, stacks_end(walker->stacks, node, walker->options->fold_wrappers),
				node, walker->weights[node]);
	free(TAKE(walker->weights));
}

static struct branch start(struct walker *walker, const struct query *query)
{
	const struct stacks *stacks = walker->stacks;
	struct branch root = { 0 };
	walker->slots = NEW_ARRAY(size_t, stacks->labels.count);
	walker->weights = NEW_ARRAY(uint64_t, stacks->node_count);
	ARRAY_EACH(site, &query->sites) {
		uint64_t weight = query_site_weight(query, *site);
		if (!weight)
			continue;
		uint32_t node = stacks_node_of(stacks, *site);
		walker->weights[stacks_end(stacks, node, walker->options->fold_wrappers).node] += weight;
		root.weight += weight;
	}
	root.self_weight = walker->weights[0];
	walker->least_weight = (uint64_t)fmin(ceil((double)root.weight * walker->options->threshold), 0x1p63);

	if (walker->options->bottom_up)
		start_bottom_up(walker);
	else
		start_top_down(walker);
	push_children(walker, 1);
	return root;
}

static void walk(const struct query *query, const struct tree_options *options, branch_visitor *visit,
		 void *context, uint32_t *branch_of)
{
	SCOPED(walker) struct walker walker = { .stacks = query->stacks, .options = options };
	walker.branch_of = branch_of;
	struct branch branch = start(&walker, query);
	while (visit(&branch, context) && walker.pending.count) {
		walker.visit_count++;
		branch = expand_next(&walker);
	}
}

void walk_tree(const struct query *query, const struct tree_options *options, branch_visitor *visit,
	       void *context)
{
	walk(query, options, visit, context, NULL);
}

uint32_t *walk_tree_mapped(const struct query *query, const struct tree_options *options,
			   branch_visitor *visit, void *context)
{
	const struct stacks *stacks = query->stacks;
	uint32_t *branch_of = NEW_ARRAY(uint32_t, stacks->node_count);
	walk(query, options, visit, context, branch_of);
	if (options->bottom_up)
		return branch_of;
	for (size_t node = 1; node < stacks->node_count; node++)
		if (branch_of[stacks->nodes[node].parent] & WITH_CALLEES)
			branch_of[node] = branch_of[stacks->nodes[node].parent];
	for (size_t node = 1; node < stacks->node_count; node++)
		branch_of[node] &= ~WITH_CALLEES;
	return branch_of;
}
