/// Adds up a query's weight by function, line or file. The stacks are visited depth first, with a running sum
/// of the weight met so far. What passes through a class is then what the sum grew by between entering its
/// outermost frame and leaving that.
#include "query/rollup.h"

#include "base/memory.h"
#include "query/heaviest.h"

/// One node of the stacks. Its callees follow it.
struct step {
	uint32_t frame, depth;
	uint32_t end_count; ///< After how many of its labels the stacks of `own` end.
	uint32_t own; ///< A row of `subtotals`, or 0.
};

struct call_tree {
	const struct stacks *stacks;
	ARRAY(struct step) steps;
	ARRAY(struct subtotal) subtotals;
};

static void subtotal_add(struct subtotal *sum, struct subtotal subtotal)
{
	sum->weight += subtotal.weight;
	sum->uncertainty.variance += subtotal.uncertainty.variance;
	sum->uncertainty.slack += subtotal.uncertainty.slack;
}

static struct subtotal subtotal_since(struct subtotal now, struct subtotal before)
{
	return (struct subtotal){ now.weight - before.weight,
				  { now.uncertainty.variance - before.uncertainty.variance,
				    now.uncertainty.slack - before.uncertainty.slack } };
}

struct reading subtotal_reading(const struct query *query, struct subtotal subtotal)
{
	struct value value = { { subtotal.weight, subtotal.weight },
			       subtotal.uncertainty,
			       subtotal.uncertainty };
	value.estimated = subtotal.uncertainty.variance > 0 || subtotal.uncertainty.slack;
	return query_reading(query, &value);
}

/// Gives each node at which some weight ends its row of `tree->subtotals`.
static void gather_subtotals(const struct query *query, bool fold_wrappers, struct call_tree *tree,
			     uint32_t *own)
{
	bool counts = query->metric->traits & METRIC_COUNTS;
	array_extend(&tree->subtotals, 1);
	ARRAY_EACH(site, &query->sites) {
		struct value value = { 0 };
		query_add(query, *site, &value);
		struct subtotal subtotal = { query_weight(query, value.amount),
					     counts ? value.count_uncertainty : value.bytes_uncertainty };
		if (!subtotal.weight && !subtotal.uncertainty.slack)
			continue;
		uint32_t node =
			stacks_end(query->stacks, stacks_node_of(query->stacks, *site), fold_wrappers).node;
		if (own[node])
			subtotal_add(&tree->subtotals.items[own[node]], subtotal);
		else
			own[node] = (uint32_t)array_add(&tree->subtotals, subtotal);
	}
}

struct call_tree *call_tree_new(const struct query *query, bool fold_wrappers)
{
	const struct stacks *stacks = query->stacks;
	struct call_tree *tree = NEW(struct call_tree);
	tree->stacks = stacks;
	SCOPED(memory) uint32_t *own = NEW_ARRAY(uint32_t, stacks->node_count);
	gather_subtotals(query, fold_wrappers, tree, own);

	// First the number of steps that each node needs, and then the row of its next callee's.
	SCOPED(memory) uint32_t *room = NEW_ARRAY(uint32_t, stacks->node_count);
	for (size_t node = stacks->node_count; --node;)
		if (own[node] || room[node])
			room[stacks->nodes[node].parent] += ++room[node];
	struct step *steps = array_extend(&tree->steps, room[0]);
	SCOPED(memory) uint32_t *depths = NEW_ARRAY(uint32_t, stacks->node_count);
	room[0] = 0;
	for (uint32_t node = 1; node < stacks->node_count; node++) {
		if (!room[node])
			continue;
		uint32_t parent = stacks->nodes[node].parent, row = room[parent];
		room[parent] += room[node];
		room[node] = row + 1;
		depths[node] = depths[parent] + 1;
		steps[row] = (struct step){ stacks->nodes[node].frame, depths[node],
					    own[node] ? stacks_end(stacks, node, fold_wrappers).count : 0,
					    own[node] };
	}
	return tree;
}

void call_tree_free(struct call_tree *tree)
{
	if (!tree)
		return;
	array_free(&tree->steps);
	array_free(&tree->subtotals);
	free(tree);
}

/// A frame of the stack being visited that has a class.
struct visit {
	uint32_t class, depth;
	uint32_t call; ///< One more than the row of the call that led here, or 0.
	uint32_t height; ///< How many labels the stack has up to here, with those passed over.
	struct subtotal before;
};

struct roller {
	struct rollup *rollup;
	bool with_calls;
	struct subtotal sum;
	ARRAY(struct visit) visits;
	uint32_t *open_classes; ///< How often each is on the stack.
	ARRAY(uint32_t) open_calls;
	ARRAY(uint32_t) heights; ///< By depth.
	struct map call_rows;
};

static void drop_roller(struct roller *roller)
{
	array_free(&roller->visits);
	free(roller->open_classes);
	array_free(&roller->open_calls);
	array_free(&roller->heights);
	map_free(&roller->call_rows);
}

static void enter(struct roller *roller, uint32_t class, uint32_t depth, uint32_t height)
{
	const struct visit *caller =
		roller->visits.count ? &roller->visits.items[roller->visits.count - 1] : NULL;
	uint32_t call = 0;
	if (roller->with_calls && caller && caller->class != class) {
		uint64_t pair = map_pair(caller->class, class);
		call = map_get(&roller->call_rows, pair);
		if (!call) {
			call = 1 + (uint32_t)array_add(&roller->rollup->calls, { caller->class, class });
			array_add(&roller->open_calls, 0);
			map_put(&roller->call_rows, pair, call);
		}
		roller->open_calls.items[call - 1]++;
		roller->rollup->calls.items[call - 1].direct |= height == caller->height + 1;
	}
	roller->open_classes[class]++;
	array_add(&roller->visits, { class, depth, call, height, roller->sum });
}

/// Leaves the frames at `depth` and below.
static void leave(struct roller *roller, uint32_t depth)
{
	while (roller->visits.count && roller->visits.items[roller->visits.count - 1].depth >= depth) {
		const struct visit *visit = &roller->visits.items[--roller->visits.count];
		struct subtotal subtotal = subtotal_since(roller->sum, visit->before);
		if (!--roller->open_classes[visit->class])
			subtotal_add(&roller->rollup->total[visit->class], subtotal);
		if (visit->call && !--roller->open_calls.items[visit->call - 1])
			subtotal_add(&roller->rollup->calls.items[visit->call - 1].subtotal, subtotal);
	}
}

struct rollup *rollup_new(const struct call_tree *tree, const uint32_t *class_of, bool with_calls)
{
	size_t label_count = tree->stacks->labels.count;
	struct rollup *rollup = NEW(struct rollup);
	rollup->self = NEW_ARRAY(struct subtotal, label_count);
	rollup->total = NEW_ARRAY(struct subtotal, label_count);
	SCOPED(roller) struct roller roller = { rollup, with_calls };
	roller.open_classes = NEW_ARRAY(uint32_t, label_count);
	array_add(&roller.heights, 0);
	ARRAY_EACH(step, &tree->steps) {
		leave(&roller, step->depth);
		roller.heights.count = step->depth;
		uint32_t height = roller.heights.items[step->depth - 1];
		struct label_span labels = stacks_frame_labels(tree->stacks, step->frame);
		for (uint32_t i = 0; i < labels.count; i++) {
			uint32_t class = class_of[labels.items[i]];
			if (class)
				enter(&roller, class, step->depth, height + i + 1);
			if (i + 1 != step->end_count)
				continue;
			subtotal_add(&roller.sum, tree->subtotals.items[step->own]);
			if (class)
				subtotal_add(&rollup->self[class], tree->subtotals.items[step->own]);
		}
		array_add(&roller.heights, height + labels.count);
	}
	leave(&roller, 0);

	size_t kept = 0;
	ARRAY_EACH(call, &rollup->calls)
		if (call->subtotal.weight)
			rollup->calls.items[kept++] = *call;
	rollup->calls.count = kept;
	return rollup;
}

void rollup_free(struct rollup *rollup)
{
	if (!rollup)
		return;
	free(rollup->self);
	free(rollup->total);
	array_free(&rollup->calls);
	free(rollup);
}

uint32_t *classes_by_function(const struct stacks *stacks)
{
	uint32_t *classes = NEW_ARRAY(uint32_t, stacks->labels.count);
	for (uint32_t i = 1; i < stacks->labels.count; i++)
		classes[i] = label_definition(stacks_label(stacks, i));
	return classes;
}

/// The first label with a key stands for all that have it.
static uint32_t class_for(struct map *firsts, uint64_t key, uint32_t label)
{
	uint32_t first = map_get(firsts, key);
	if (!first)
		map_put(firsts, key, label);
	return first ? first : label;
}

uint32_t *classes_by_file(const struct stacks *stacks)
{
	uint32_t *classes = NEW_ARRAY(uint32_t, stacks->labels.count);
	SCOPED(map) struct map firsts = { 0 };
	for (uint32_t i = 1; i < stacks->labels.count; i++) {
		const struct label *label = stacks_label(stacks, i);
		// Equal texts of a profile are one string.
		if (label->line && *label->file)
			classes[i] = class_for(&firsts, (uintptr_t)label->file, i);
	}
	return classes;
}

uint32_t *classes_by_line(const struct stacks *stacks)
{
	uint32_t *classes = classes_by_file(stacks);
	SCOPED(map) struct map firsts = { 0 };
	for (uint32_t i = 1; i < stacks->labels.count; i++)
		if (classes[i])
			classes[i] =
				class_for(&firsts, map_pair(classes[i], stacks_label(stacks, i)->line), i);
	return classes;
}

uint32_t *classes_for_graph(const struct stacks *stacks, const struct rollup *functions, size_t limit)
{
	size_t count = stacks->labels.count;
	SCOPED(memory) uint64_t *widest_in = NEW_ARRAY(uint64_t, count);
	SCOPED(memory) uint64_t *widest_out = NEW_ARRAY(uint64_t, count);
	ARRAY_EACH(call, &functions->calls) {
		widest_in[call->callee] = GREATER(widest_in[call->callee], call->subtotal.weight);
		widest_out[call->caller] = GREATER(widest_out[call->caller], call->subtotal.weight);
	}
	uint64_t whole = 0;
	for (size_t i = 1; i < count; i++)
		whole += functions->self[i].weight;

	SCOPED(memory) bool *is_foreign = NEW_ARRAY(bool, count);
	ARRAY_EACH(label, &stacks->labels)
		is_foreign[label_definition(label)] |= (label->flags & LABEL_WRAPPER) != 0;

	// A function with one caller and one callee scores little, however much passes through it, and is
	// left out if it is a wrapper.
	SCOPED(array) struct weighted_rows worth = { 0 };
	for (uint32_t i = 1; i < count; i++) {
		uint64_t total = functions->total[i].weight;
		if (!total || total < whole / 100)
			continue;
		double forked = (double)(total - widest_out[i]), joined = (double)(total - widest_in[i]);
		if (is_foreign[i] && GREATER(forked, joined) <= (double)whole / 100)
			continue;
		double score =
			(double)functions->self[i].weight / 2 + forked / 4 + joined / 8 + (double)total / 64;
		array_add(&worth, { saturate_u64(score), i });
	}
	keep_heaviest(&worth, limit);

	uint32_t *classes = NEW_ARRAY(uint32_t, count);
	ARRAY_EACH(function, &worth)
		classes[function->row] = function->row;
	for (uint32_t i = 1; i < count; i++)
		classes[i] = classes[label_definition(stacks_label(stacks, i))];
	return classes;
}
