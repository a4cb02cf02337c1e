/// Compares two queries stack by stack and function by function.
#include "query/diff.h"

#include "base/memory.h"
#include "query/stack_map.h"

#include <string.h>

struct matcher {
	struct diff *diff;
	struct map children; ///< From a node and a function to a node.
	struct map stack_of_node; ///< One more than the row.

	// Of the side that is being added.
	const struct stacks *stacks;
	struct string_pool unchanged_modules;
	uint32_t *function_of_label;
};

static bool is_same_file(const struct profile *ours, const struct module *a, const struct profile *theirs,
			 const struct module *b)
{
	if (a->build_id || b->build_id)
		return strcmp(profile_text(ours, a->build_id), profile_text(theirs, b->build_id)) == 0;
	return a->file_bytes && a->file_bytes == b->file_bytes && a->modified_ns == b->modified_ns;
}

bool module_is_in_both(const struct profile *ours, const struct module *module, const struct profile *theirs)
{
	bool found = ours == theirs;
	for (size_t i = 1; i < theirs->modules.count && !found; i++)
		found = is_same_file(ours, module, theirs, &theirs->modules.items[i]);
	return found;
}

static void find_unchanged_modules(const struct profile *ours, const struct profile *theirs,
				   struct string_pool *paths)
{
	ROWS_EACH(module, &ours->modules) {
		if (module_is_in_both(ours, module, theirs))
			string_pool_intern(paths, profile_text(ours, module->path));
	}
}

static bool is_unchanged(const struct matcher *matcher, const char *path)
{
	for (size_t i = 1; i < matcher->unchanged_modules.texts.count; i++)
		if (strcmp(matcher->unchanged_modules.texts.items[i], path) == 0)
			return true;
	return false;
}

size_t function_stem_length(const char *name)
{
	static const char *const suffixes[] = { ".part.",     ".isra.", ".constprop.",
						".lto_priv.", ".llvm.", " [clone " };
	size_t length = strlen(name);
	for (size_t i = 0; i < LENGTH(suffixes); i++) {
		const char *found = strstr(name, suffixes[i]);
		if (found && found > name)
			length = LESSER(length, (size_t)(found - name));
	}
	return length;
}

static uint32_t intern_name(struct matcher *matcher, const struct label *label)
{
	struct string_pool *names = &matcher->diff->names;
	if (!(label->flags & LABEL_UNNAMED) || is_unchanged(matcher, label->module))
		return string_pool_intern_n(names, label->name, function_stem_length(label->name));
	SCOPED(memory)
	char *name = string_format("[%s]", *label->module ? basename(label->module) : "unknown");
	return string_pool_intern(names, name);
}

static void describe_function(struct diff *diff, uint32_t function, const struct label *label)
{
	diff->functions.items[function].label = *label;
	diff->functions.items[function].source = label;
	diff->functions.items[function].label.name = string_pool_text(&diff->names, function);
}

static uint32_t function_of(struct matcher *matcher, uint32_t row)
{
	struct diff *diff = matcher->diff;
	const struct label *label = stacks_label(matcher->stacks, row);
	uint32_t *function = &matcher->function_of_label[label->function];
	if (*function)
		return *function;
	*function = intern_name(matcher, label);
	if (*function == diff->functions.count)
		array_extend(&diff->functions, 1);
	describe_function(diff, *function, label);
	return *function;
}

static uint32_t callee_of(void *context, uint32_t parent, uint32_t label)
{
	struct matcher *matcher = context;
	struct diff *diff = matcher->diff;
	uint32_t function = function_of(matcher, label);
	if (function == diff->nodes.items[parent].function &&
	    stacks_label(matcher->stacks, label)->flags & LABEL_UNNAMED)
		return parent;
	uint32_t node = map_get(&matcher->children, map_pair(parent, function));
	if (!node) {
		node = (uint32_t)array_add(&diff->nodes, { parent, function });
		map_put(&matcher->children, map_pair(parent, function), node);
	}
	return node;
}

static struct diff_stack *stack_at(struct matcher *matcher, uint32_t node)
{
	uint32_t row = map_get(&matcher->stack_of_node, node);
	if (!row) {
		row = 1 + (uint32_t)array_add(&matcher->diff->stacks, { node });
		map_put(&matcher->stack_of_node, node, row);
	}
	return &matcher->diff->stacks.items[row - 1];
}

static void add_side(struct matcher *matcher, enum side side, bool fold_wrappers)
{
	struct diff *diff = matcher->diff;
	const struct query *query = diff->sides[side], *other = diff->sides[!side];
	const struct stacks *stacks = matcher->stacks = query->stacks;
	SCOPED(memory) uint32_t *functions = NEW_ARRAY(uint32_t, stacks->labels.count);
	SCOPED(stack_map) struct stack_map map = { stacks, callee_of, matcher };
	SCOPED(array) ARRAY(uint64_t) heaviest = { 0 };
	matcher->function_of_label = functions;
	find_unchanged_modules(query->profile, (other ? other : query)->profile, &matcher->unchanged_modules);

	ARRAY_EACH(site, &query->sites) {
		struct value value = { 0 };
		query_add(query, *site, &value);
		uint64_t weight = query_weight(query, value.amount);
		value_add(&diff->totals[side], &value);
		if (!weight && !value.amount.count)
			continue;
		struct stack_end end = stacks_end(stacks, stacks_node_of(stacks, *site), fold_wrappers);
		uint32_t node = stack_map_follow(&map, end), function = diff->nodes.items[node].function;
		diff->nodes.items[node].weights[side] += weight;
		value_add(&stack_at(matcher, node)->values[side], &value);
		value_add(&diff->functions.items[function].values[side], &value);

		array_extend(&heaviest, diff->functions.count - heaviest.count);
		if (weight > heaviest.items[function]) {
			heaviest.items[function] = weight;
			describe_function(diff, function,
					  stacks_label(stacks, stacks_innermost(stacks, end)));
		}
	}
	string_pool_free(&matcher->unchanged_modules);
}

struct diff *diff_new(const struct query *old, const struct query *new, bool fold_wrappers)
{
	struct diff *diff = NEW(struct diff);
	diff->sides[SIDE_OLD] = old;
	diff->sides[SIDE_NEW] = new;
	array_extend(&diff->nodes, 1);
	array_add(&diff->functions, { { "", "", "" } });

	struct matcher matcher = { diff };
	if (old)
		add_side(&matcher, SIDE_OLD, fold_wrappers);
	add_side(&matcher, SIDE_NEW, fold_wrappers);
	map_free(&matcher.children);
	map_free(&matcher.stack_of_node);

	for (struct diff_node *node = diff->nodes.items + diff->nodes.count; --node > diff->nodes.items;)
		for (int side = 0; side < SIDE_COUNT; side++)
			diff->nodes.items[node->parent].weights[side] += node->weights[side];
	return diff;
}

void diff_free(struct diff *diff)
{
	if (!diff)
		return;
	array_free(&diff->nodes);
	array_free(&diff->functions);
	array_free(&diff->stacks);
	string_pool_free(&diff->names);
	free(diff);
}

bool diff_has_total(const struct diff *diff, const struct metric *metric)
{
	const struct query *old = diff->sides[SIDE_OLD], *new = diff->sides[SIDE_NEW];
	// Without a moment, what is live is what is unfreed.
	return metric == new->metric ||
	       (!new->window.given &&metric != &metric_live &&query_supports(old, metric) &&
		query_supports(new, metric));
}

struct change change_between(struct reading old, struct reading new)
{
	struct reading size = { .number = GREATER(old.number, new.number) - LESSER(old.number, new.number),
				.error = old.error + new.error,
				.estimated = old.estimated || new.estimated,
				.is_bytes = new.is_bytes };
	return (struct change){ size, COMPARE(new.number, old.number) };
}

struct change diff_change(const struct diff *diff, const struct value values[SIDE_COUNT])
{
	const struct query *query = diff->sides[SIDE_NEW];
	return change_between(query_reading(query, &values[SIDE_OLD]),
			      query_reading(query, &values[SIDE_NEW]));
}

/// 0 for a change in the other direction, or one that chance can explain.
static uint64_t weigh(const struct diff *diff, const struct value values[SIDE_COUNT], int sign)
{
	struct change change = diff_change(diff, values);
	bool is_real = !diff->sides[SIDE_OLD] || change.size.number > change.size.error;
	return is_real && (!sign || change.sign == sign) ? change.size.number : 0;
}

size_t diff_rank_functions(const struct diff *diff, int sign, size_t limit, struct weighted_rows *rows)
{
	for (uint32_t row = 1; row < diff->functions.count; row++) {
		uint64_t weight = weigh(diff, diff->functions.items[row].values, sign);
		if (weight)
			array_add(rows, { weight, row });
	}
	size_t dropped = keep_heaviest(rows, limit);
	return rows->count + dropped;
}

size_t diff_rank_stacks(const struct diff *diff, int sign, size_t limit, struct weighted_rows *rows)
{
	for (uint32_t row = 0; row < diff->stacks.count; row++) {
		uint64_t weight = weigh(diff, diff->stacks.items[row].values, sign);
		if (weight)
			array_add(rows, { weight, row });
	}
	size_t dropped = keep_heaviest(rows, limit);
	return rows->count + dropped;
}

uint32_t *diff_main_stacks(const struct diff *diff, int sign)
{
	uint32_t *nodes = NEW_ARRAY(uint32_t, diff->functions.count);
	SCOPED(memory) uint64_t *weights = NEW_ARRAY(uint64_t, diff->functions.count);
	ARRAY_EACH(stack, &diff->stacks) {
		uint32_t function = diff->nodes.items[stack->node].function;
		uint64_t weight = weigh(diff, stack->values, sign);
		if (weight > weights[function]) {
			weights[function] = weight;
			nodes[function] = stack->node;
		}
	}
	return nodes;
}

void diff_expand(const struct diff *diff, uint32_t node, struct label_list *nodes)
{
	size_t depth = 0;
	for (uint32_t up = node; up; up = diff->nodes.items[up].parent)
		depth++;
	nodes->count = 0;
	for (array_extend(nodes, depth); depth; node = diff->nodes.items[node].parent)
		nodes->items[--depth] = node;
}
