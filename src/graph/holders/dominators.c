/// Finds dominators by the algorithm of Lengauer and Tarjan, with path halving, on flat arrays.
///
/// Most of a heap is trees, in which a node's parent is its dominator. So the algorithm runs only on the
/// core: the nodes that have another edge than their parent's, and those above them.
#include "graph/holders/dominators.h"

#include "base/memory.h"

#define TABLE_NEW(type, count) ((type *)pages_new(((size_t)(count) + 1) * sizeof(type)))
#define TABLE_FREE(table, count) pages_free(table, ((size_t)(count) + 1) * sizeof *(table))
/// In a result: the node has the same dominator as this one.
#define SAME_AS (UINT32_C(1) << 31)

enum {
	LOOK_AHEAD = 8
};

/// By the number that a depth-first search gives a node. The top is 1, so that 0 is none.
struct link {
	uint32_t ancestor;
	/// The least semidominator between the node and `ancestor`, and the node that has it.
	uint32_t least, label;
	uint32_t bucket; ///< The first of the nodes whose semidominator this is, linked through `result`.
};

struct search {
	const struct object_node *nodes;
	const struct predecessors *predecessors;
	size_t node_count;
	uint32_t *first, *targets; ///< The edges within the core, by source.
	size_t target_count;
	uint32_t *numbers; ///< By node; 0 outside the core.
	uint32_t *order; ///< By number.
	uint32_t *result; ///< By number.
	struct link *links;
	uint32_t core_count;
};

/// Turns counts into the ends of their runs. Filling each run backwards then leaves its start.
static size_t sum_counts(uint32_t *counts, size_t count)
{
	for (size_t i = 1; i <= count; i++)
		counts[i] += counts[i - 1];
	return counts[count];
}

struct predecessors predecessors_new(struct object_graph *graph)
{
	struct predecessors out = { TABLE_NEW(uint32_t, graph->node_count), .node_count = graph->node_count };
	for (size_t i = 0; i < graph->edge_count; i++)
		out.first[graph->edges[i] & NODE_MASK] += !(graph->edges[i] & EDGE_SOURCE);
	out.edge_count = sum_counts(out.first, out.node_count);
	out.sources = TABLE_NEW(uint32_t, out.edge_count);
	uint32_t source = 0;
	for (size_t i = 0; i < graph->edge_count; i++) {
		uint32_t edge = graph->edges[i];
		__builtin_prefetch(
			&out.first[graph->edges[LESSER(i + 32, graph->edge_count - 1)] & NODE_MASK], 1);
		if (edge & EDGE_SOURCE)
			source = edge & NODE_MASK;
		else
			out.sources[--out.first[edge & NODE_MASK]] = source | (edge & EDGE_SAME_STEP);
	}
	object_graph_drop_edges(graph);
	return out;
}

void drop_predecessors(struct predecessors *predecessors)
{
	TABLE_FREE(predecessors->first, predecessors->node_count);
	TABLE_FREE(predecessors->sources, predecessors->edge_count);
	*predecessors = (struct predecessors){ 0 };
}

static void list_core_edges(struct search *search)
{
	const struct predecessors *from = search->predecessors;
	uint32_t *first = search->first = TABLE_NEW(uint32_t, search->node_count);
	for (size_t i = 0; i < from->edge_count; i++)
		first[from->sources[i] & NODE_MASK]++;
	SCOPED(memory) uint64_t *is_in_core = NEW_ARRAY(uint64_t, search->node_count / 64 + 1);
	search->core_count = 1;
	for (size_t node = search->node_count; --node;) {
		if (!first[node] && from->first[node] == from->first[node + 1])
			continue;
		is_in_core[node / 64] |= UINT64_C(1) << node % 64;
		first[search->nodes[node].parent]++;
		search->core_count++;
	}
	search->target_count = sum_counts(first, search->node_count);
	search->targets = TABLE_NEW(uint32_t, search->target_count);
	for (uint32_t node = 1; node < search->node_count; node++) {
		if (is_in_core[node / 64] >> node % 64 & 1)
			search->targets[--first[search->nodes[node].parent]] = node;
		for (size_t i = from->first[node]; i < from->first[node + 1]; i++) {
			__builtin_prefetch(
				&first[from->sources[LESSER(i + 32, from->edge_count)] & NODE_MASK], 1);
			search->targets[--first[from->sources[i] & NODE_MASK]] = node;
		}
	}
}

/// `result` gets each node's parent in the search.
static void number_core(struct search *search)
{
	uint32_t *parents = search->result = TABLE_NEW(uint32_t, search->core_count);
	uint32_t *order = search->order = TABLE_NEW(uint32_t, search->core_count);
	uint32_t *next_edges = TABLE_NEW(uint32_t, search->core_count);
	SCOPED(memory) uint64_t *is_seen = NEW_ARRAY(uint64_t, search->node_count / 64 + 1);
	uint32_t count = 1;
	for (uint32_t at = 1; at;) {
		const uint32_t end = search->first[order[at] + 1];
		uint32_t edge = next_edges[at];
		while (edge < end && is_seen[search->targets[edge] / 64] >> search->targets[edge] % 64 & 1)
			edge++;
		if (edge == end) {
			// On the way back from a long path, the nodes to come were numbered just before.
			if (at > 2 * LOOK_AHEAD) {
				__builtin_prefetch(&search->first[order[at - 2 * LOOK_AHEAD] + 1]);
				__builtin_prefetch(&search->targets[next_edges[at - 2 * LOOK_AHEAD]]);
			}
			at = parents[at];
			continue;
		}
		uint32_t node = search->targets[edge];
		is_seen[node / 64] |= UINT64_C(1) << node % 64;
		next_edges[at] = edge + 1;
		parents[++count] = at;
		order[count] = node;
		next_edges[at = count] = search->first[node];
	}
	TABLE_FREE(next_edges, search->core_count);
	TABLE_FREE(search->first, search->node_count);
	TABLE_FREE(search->targets, search->target_count);
	search->numbers = TABLE_NEW(uint32_t, search->node_count);
	for (uint32_t number = 1; number <= count; number++)
		search->numbers[order[number]] = number;
}

/// Of the nodes past `limit` from `node` up, the one with the least semidominator.
static inline struct link evaluate(struct link *links, uint32_t node, uint32_t limit)
{
	struct link best = { .least = UINT32_MAX };
	for (; node > limit; node = links[node].ancestor) {
		struct link *link = &links[node];
		if (link->ancestor > limit) {
			const struct link above = links[link->ancestor];
			link->ancestor = above.ancestor;
			if (above.least < link->least) {
				link->least = above.least;
				link->label = above.label;
			}
		}
		if (link->least < best.least)
			best = *link;
	}
	return best;
}

static inline uint32_t offer(struct search *search, uint32_t least, uint32_t source, uint32_t number)
{
	uint32_t from = search->numbers[source];
	from = from > number ? evaluate(search->links, from, number).least : from;
	return LESSER(least, from);
}

/// Each step of finding a node's predecessors is fetched a few nodes before the next.
__attribute__((always_inline)) static inline void look_ahead(const struct search *search, uint32_t number)
{
	const struct predecessors *from = search->predecessors;
	if (number <= 4 * LOOK_AHEAD)
		return;
	__builtin_prefetch(&from->first[search->order[number - 4 * LOOK_AHEAD]]);
	__builtin_prefetch(&search->nodes[search->order[number - 4 * LOOK_AHEAD]]);
	__builtin_prefetch(&from->sources[from->first[search->order[number - 3 * LOOK_AHEAD]]]);
	uint32_t node = search->order[number - 2 * LOOK_AHEAD];
	__builtin_prefetch(&search->numbers[search->nodes[node].parent]);
	for (size_t i = from->first[node]; i < LESSER(from->first[node + 1], from->first[node] + 8); i++)
		__builtin_prefetch(&search->numbers[from->sources[i] & NODE_MASK]);
	node = search->order[number - LOOK_AHEAD];
	__builtin_prefetch(&search->links[search->numbers[search->nodes[node].parent]]);
	for (size_t i = from->first[node]; i < LESSER(from->first[node + 1], from->first[node] + 8); i++)
		__builtin_prefetch(&search->links[search->numbers[from->sources[i] & NODE_MASK]]);
}

static void dominate_core(struct search *search)
{
	const struct predecessors *from = search->predecessors;
	struct link *links = search->links = TABLE_NEW(struct link, search->core_count);
	uint32_t *result = search->result;
	for (uint32_t number = search->core_count; number; number--) {
		for (uint32_t waiting = links[number].bucket, next; waiting; waiting = next) {
			next = result[waiting];
			struct link best = evaluate(links, waiting, number);
			result[waiting] = best.least < number ? best.label | SAME_AS : number;
		}
		if (number == 1)
			break;
		look_ahead(search, number);
		const uint32_t node = search->order[number], parent = result[number];
		uint32_t least = offer(search, parent, search->nodes[node].parent, number);
		for (size_t i = from->first[node]; i < from->first[node + 1]; i++)
			least = offer(search, least, from->sources[i] & NODE_MASK, number);
		links[number] = (struct link){ parent, least, number };
		if (least != parent) {
			result[number] = links[least].bucket;
			links[least].bucket = number;
		}
	}
	TABLE_FREE(links, search->core_count);
	for (uint32_t number = 2; number <= search->core_count; number++)
		if (result[number] & SAME_AS)
			result[number] = result[result[number] & ~SAME_AS];
}

static void number_tree(struct dominators *dominators)
{
	struct dominator *nodes = dominators->nodes;
	// `end` first holds the size of the subtree, and then the next free place in it.
	for (size_t node = dominators->count; --node;)
		nodes[nodes[node].parent].end += ++nodes[node].end;
	nodes[TOP_NODE].end = 1;
	for (size_t node = 1; node < dominators->count; node++) {
		struct dominator *parent = &nodes[nodes[node].parent];
		nodes[node].first = parent->end;
		parent->end += nodes[node].end;
		nodes[node].end = nodes[node].first + 1;
	}
}

struct dominators dominators_new(const struct object_node *nodes, const struct predecessors *predecessors)
{
	struct search search = { nodes, predecessors, predecessors->node_count };
	list_core_edges(&search);
	number_core(&search);
	dominate_core(&search);
	struct dominators out = { TABLE_NEW(struct dominator, search.node_count), search.node_count };
	for (size_t node = 1; node < out.count; node++) {
		uint32_t number = search.numbers[node];
		out.nodes[node].parent = number ? search.order[search.result[number]] : nodes[node].parent;
	}
	TABLE_FREE(search.numbers, search.node_count);
	TABLE_FREE(search.order, search.core_count);
	TABLE_FREE(search.result, search.core_count);
	number_tree(&out);
	return out;
}

void drop_dominators(struct dominators *dominators)
{
	TABLE_FREE(dominators->nodes, dominators->count);
	*dominators = (struct dominators){ 0 };
}
