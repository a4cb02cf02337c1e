/// Finds the lost cycles that counted references keep alive, and names the members that close them.
#include "base/memory.h"
#include "graph/holders/tables.h"

#include <string.h>

enum {
	MAX_MEMBERS = 6,
	MAX_ROWS = 50,
};

/// What is known of one cycle, which is followed backwards from its closing edge.
struct cycle {
	const struct summary *summary;
	bool has_counted, has_borrowed, has_counted_type;
	uint32_t type; ///< The first that has a member in the cycle, or else that is more than content.
	/// The steps between the last block with members and here, such as "[*]" of a container.
	struct buffer trailing;
	const char *members[MAX_MEMBERS];
	size_t member_count;
};

static const char *graph_text(const struct summary *summary, uint32_t text)
{
	return string_pool_text(&summary->graph->texts, text);
}

static void spell_step(const struct summary *summary, uint32_t row, struct buffer *out)
{
	if (!row)
		return;
	const struct step *step = &summary->graph->steps.items[row];
	spell_step(summary, step->before, out);
	buffer_add_text(out, graph_text(summary, step->text));
}

static void add_member(struct cycle *cycle, uint32_t type, const char *steps)
{
	struct object_graph *graph = cycle->summary->graph;
	const char *member = string_pool_format(&graph->texts, "%s::%s",
						graph_text(cycle->summary, graph->types.items[type].text),
						steps + strspn(steps, "->."));
	for (size_t i = 0; i < cycle->member_count; i++)
		if (cycle->members[i] == member)
			return;
	if (cycle->member_count < MAX_MEMBERS)
		cycle->members[cycle->member_count++] = member;
}

static void add_edge(struct cycle *cycle, uint32_t source, uint32_t step)
{
	const struct object_graph *graph = cycle->summary->graph;
	const struct block_state *state = &graph->states[graph->nodes[source].block];
	const unsigned flags = graph->steps.items[step].all_flags;
	cycle->has_counted |= flags & STEP_COUNTED;
	cycle->has_borrowed |= step && !(flags & (STEP_COUNTED | STEP_OWNS));
	cycle->has_counted_type |= !step && graph->types.items[state->type].is_counted;
	cycle->type = state->evidence && !cycle->member_count ? state->type : cycle->type;

	SCOPED(array) struct buffer steps = { 0 };
	spell_step(cycle->summary, step, &steps);
	if (cycle->trailing.count < 100)
		buffer_add(&steps, cycle->trailing.items, cycle->trailing.count);
	cycle->trailing.count = 0;
	if (steps.count && steps.items[0] != '[' && state->evidence) {
		buffer_add(&steps, "", 1);
		add_member(cycle, state->type, (char *)steps.items);
		cycle->type = state->type;
	} else {
		buffer_add(&cycle->trailing, steps.items, steps.count);
	}
}

static void add_edges(struct cycle *cycle, const struct closing_edge *edge)
{
	const struct object_graph *graph = cycle->summary->graph;
	add_edge(cycle, edge->source, edge->step);
	for (uint32_t node = edge->source, holder; node != edge->leader; node = holder)
		add_edge(cycle, holder = object_graph_owner(graph, graph->nodes[node].parent),
			 graph->nodes[node].step);
}

static int compare_texts(const void *left, const void *right)
{
	return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/// False unless the edge closes a cycle in which each block owns the next, and one by a count.
static bool describe(struct summary *summary, const struct closing_edge *edge, struct lost_cycle *out)
{
	const struct object_graph *graph = summary->graph;
	uint32_t root = object_graph_owner(graph, graph->nodes[edge->leader].parent);
	if (graph->nodes[root].block != NODE_IS_ROOT ||
	    graph->steps.items[graph->nodes[root].step].kind == PATH_GARBAGE ||
	    graph->index->blocks[graph->nodes[edge->leader].block].is_inherited ||
	    !dominators_include(&summary->dominators, edge->leader, edge->source))
		return false;
	struct cycle cycle = { summary };
	add_edges(&cycle, edge);
	// The leader is a container's storage, whose steps belong to the member that was met first.
	if (cycle.trailing.count && cycle.member_count) {
		cycle.member_count = 0;
		add_edges(&cycle, edge);
	}
	array_free(&cycle.trailing);
	if (cycle.has_borrowed || !(cycle.has_counted || cycle.has_counted_type))
		return false;
	qsort(cycle.members, cycle.member_count, sizeof *cycle.members, compare_texts);
	SCOPED(array) struct buffer lines = { 0 };
	for (size_t i = 0; i < cycle.member_count; i++) {
		buffer_add_text(&lines, i ? "\n" : "");
		buffer_add_text(&lines, cycle.members[i]);
	}
	buffer_add(&lines, "", 1);
	*out = (struct lost_cycle){ 1, summary_text(summary, graph->types.items[cycle.type].text),
				    profile_intern(summary->out, (char *)lines.items),
				    graph->index->blocks[graph->nodes[edge->leader].block].site };
	return true;
}

/// What a row's cycles retain. Leaders hang from a root, so no cycle lies below another.
static void count_retained(struct summary *summary, uint32_t *row_of_node)
{
	const struct object_graph *graph = summary->graph;
	for (uint32_t node = 1; node < graph->node_count; node++) {
		if (!row_of_node[node])
			row_of_node[node] = row_of_node[summary->dominators.nodes[node].parent];
		if (row_of_node[node] && object_node_is_block(&graph->nodes[node]))
			amount_add(&summary->out->lost_cycles.items[row_of_node[node] - 1].retained,
				   summary_block_amount(summary, graph->nodes[node].block));
	}
}

static int compare_sizes(const void *left, const void *right)
{
	return COMPARE(((const struct lost_cycle *)right)->retained.bytes,
		       ((const struct lost_cycle *)left)->retained.bytes);
}

void cycle_table_fill(struct summary *summary)
{
	const struct object_graph *graph = summary->graph;
	uint32_t *row_of_node = pages_new(graph->node_count * sizeof *row_of_node);
	SCOPED(map) struct map rows = { 0 };
	ARRAY_EACH(edge, &graph->closing_edges) {
		struct lost_cycle cycle;
		if (!describe(summary, edge, &cycle))
			continue;
		uint64_t key = map_pair(cycle.members, cycle.members ? 0 : cycle.type);
		if (!map_get(&rows, key))
			map_put(&rows, key, 1 + (uint32_t)array_add(&summary->out->lost_cycles, cycle));
		row_of_node[edge->leader] = map_get(&rows, key);
		summary->out->lost_cycles.items[row_of_node[edge->leader] - 1].cycle_count++;
	}
	if (rows.count)
		count_retained(summary, row_of_node);
	pages_free(row_of_node, graph->node_count * sizeof *row_of_node);
	array_sort(&summary->out->lost_cycles, compare_sizes);
	summary->out->lost_cycles.count = LESSER(summary->out->lost_cycles.count, (size_t)MAX_ROWS);
}
