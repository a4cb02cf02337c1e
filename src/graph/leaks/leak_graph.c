/// Follows the pointers among a process's heap blocks, to find which are still reachable.
#include "graph/leaks/leak_graph.h"

#include "base/macros.h"
#include "base/memory.h"

#include <string.h>

enum {
	LOOK_AHEAD = 16,
	PENDING_WORDS = 64,
	VIRTUAL_BASE_WORDS = 64, ///< How far into an object to look for a second base class.
};

/// Where in its target a pointer points. Some layouts are always held by a pointer into them.
enum aim {
	AIM_START,
	AIM_AFTER_COUNT, ///< `new[]` with destructors, and blocks that begin with their length.
	AIM_AFTER_HEADER, ///< glibc's table of thread-local storage, and the old std::string.
	AIM_INSIDE, ///< A second base class.
};

enum state {
	STATE_UNSEEN,
	STATE_LEADER,
	STATE_FOLLOWER,
	STATE_INDIRECT,
	STATE_POSSIBLE,
	STATE_REACHABLE,
};

struct vertex {
	uint32_t first_edge;
	uint32_t owner : 24, state : 4;
	uint32_t proper_aims : 4; ///< A bit for each aim but AIM_START that counts as one at its start.
};

struct root {
	uint32_t edge, holder;
};

/// A word whose cell is on its way into the cache.
struct pending_word {
	uint64_t word;
	const struct index_zone *zone;
	uint32_t block;
};

/// A block that has been reached. Its vertex is only written at the visit, which reads it anyway.
struct visit {
	uint32_t block, owner;
};

struct leak_graph {
	const struct block_index *index;
	struct vertex *vertices; ///< One more than there are blocks.
	size_t count, capacity;
	const struct address_ranges *constants;

	ARRAY(uint32_t) edges; ///< A block, then two bits of aim. From pages_new(); see reserve_edges().
	ARRAY(struct root) roots;
	struct pending_word pending[PENDING_WORDS];
	size_t pending_count;
	uint32_t opened_count; ///< Of the vertices that have their `first_edge`.
	uint64_t *seen; ///< A bit for each vertex that has been reached. Unlike they, it stays in the cache.
	struct visit *queue;
	size_t queued_count;
};

struct leak_graph *leak_graph_new(const struct block_index *index, const struct address_ranges *constants)
{
	size_t capacity = index->count + 1;
	struct leak_graph *graph = NEW(struct leak_graph);
	*graph = (struct leak_graph){ .index = index,
				      .vertices = pages_new(capacity * sizeof *graph->vertices),
				      .queue = pages_new(capacity * sizeof *graph->queue),
				      .seen = NEW_ARRAY(uint64_t, capacity / 64 + 1),
				      .count = index->count,
				      .capacity = capacity,
				      .constants = constants };
	return graph;
}

void leak_graph_free(struct leak_graph *graph)
{
	if (!graph)
		return;
	pages_free(graph->vertices, graph->capacity * sizeof *graph->vertices);
	pages_free(graph->queue, graph->capacity * sizeof *graph->queue);
	free(graph->seen);
	pages_free(graph->edges.items, graph->edges.capacity * sizeof *graph->edges.items);
	array_free(&graph->roots);
	free(graph);
}

static enum aim aim_at(uint64_t offset, uint64_t size)
{
	if (offset < 8)
		return AIM_INSIDE;
	return offset == 8                                        ? AIM_AFTER_COUNT
	       : offset == 24 || (offset == 16 && size % 16 == 0) ? AIM_AFTER_HEADER
								  : AIM_INSIDE;
}

static inline bool find_edge(const struct leak_graph *graph, const struct index_zone *zone, uint64_t word,
			     uint32_t *edge)
{
	uint64_t offset;
	uint32_t block = block_index_find_in(graph->index, zone, word, &offset);
	if (block == NO_BLOCK)
		return false;
	*edge = block << 2 | (offset ? aim_at(offset, graph->index->blocks[block].size) : AIM_START);
	return true;
}

void leak_graph_add_root(struct leak_graph *graph, uint64_t word, uint32_t holder)
{
	uint32_t edge;
	if (find_edge(graph, block_index_zone(graph->index, word), word, &edge))
		array_add(&graph->roots, { edge, holder });
}

static bool is_constant(const struct leak_graph *graph, uint64_t word)
{
	const struct address_range *ranges = graph->constants->items;
	size_t low = 0, high = graph->constants->count;
	if (word % 8 || !high || word < ranges[0].start || block_index_zone(graph->index, word))
		return false;
	while (high - low > 1) {
		size_t middle = (low + high) / 2;
		*(word < ranges[middle].start ? &high : &low) = middle;
	}
	return word < ranges[low].end;
}

static unsigned find_proper_aims(const struct leak_graph *graph, uint64_t size, const uint64_t *words,
				 size_t count)
{
	unsigned aims = 0;
	if (count >= 1 && size > 8 && words[0] && words[0] <= size - 8 && (size - 8) % words[0] == 0)
		aims |= 1 << AIM_AFTER_COUNT;
	if (count >= 3 && (words[0] + 2 == size / 16 || (words[1] + 25 == size && words[0] <= words[1])))
		aims |= 1 << AIM_AFTER_HEADER;
	if (count >= 2 && is_constant(graph, words[0]))
		for (size_t i = 1; i < LESSER(count, VIRTUAL_BASE_WORDS); i++)
			if (is_constant(graph, words[i]))
				return 1 << AIM_AFTER_COUNT | 1 << AIM_AFTER_HEADER | 1 << AIM_INSIDE;
	return aims;
}

static void open_vertices(struct leak_graph *graph, size_t last)
{
	while (graph->opened_count <= last)
		graph->vertices[graph->opened_count++].first_edge = (uint32_t)graph->edges.count;
}

/// Makes room for all pending words. Edges are read at random, which is faster in huge pages.
static void reserve_edges(struct leak_graph *graph)
{
	if (graph->edges.count + PENDING_WORDS <= graph->edges.capacity)
		return;
	size_t capacity = 2 * GREATER(graph->edges.capacity, graph->count + PENDING_WORDS);
	uint32_t *items = pages_new(capacity * sizeof *items);
	if (graph->edges.count)
		memcpy(items, graph->edges.items, graph->edges.count * sizeof *items);
	pages_free(graph->edges.items, graph->edges.capacity * sizeof *items);
	graph->edges.items = items;
	graph->edges.capacity = capacity;
}

static void enter_pending(struct leak_graph *graph)
{
	reserve_edges(graph);
	uint32_t edge;
	for (const struct pending_word *at = graph->pending; at < graph->pending + graph->pending_count;
	     at++) {
		if (!find_edge(graph, at->zone, at->word, &edge) || edge >> 2 == at->block)
			continue;
		open_vertices(graph, at->block);
		graph->edges.items[graph->edges.count++] = edge;
	}
	graph->pending_count = 0;
}

bool leak_graph_read_block(struct leak_graph *graph, uint32_t block, uint64_t address, const uint64_t *words,
			   size_t count)
{
	if (graph->edges.count + count + PENDING_WORDS > UINT32_MAX)
		return false;
	if (address == graph->index->blocks[block].start)
		graph->vertices[block].proper_aims =
			find_proper_aims(graph, graph->index->blocks[block].size, words, count);
	const uint64_t lowest = graph->index->lowest, span = graph->index->span;
	for (size_t i = 0; i < count; i++) {
		if (words[i] - lowest >= span || (i && words[i] == words[i - 1]))
			continue;
		const struct index_zone *zone = block_index_zone(graph->index, words[i]);
		if (!zone)
			continue;
		__builtin_prefetch(block_index_cell(graph->index, zone, words[i]));
		graph->pending[graph->pending_count++] = (struct pending_word){ words[i], zone, block };
		if (graph->pending_count == PENDING_WORDS)
			enter_pending(graph);
	}
	return true;
}

/// Queues the edge's target if it is in the state `from`. Whether it is cannot be predicted, so the usual
/// case takes no branch on that; the queue has a spare place.
static inline void reach(struct leak_graph *graph, uint32_t edge, enum state from, enum state to,
			 uint32_t owner)
{
	uint32_t block = edge >> 2;
	struct vertex *vertex = &graph->vertices[block];
	if (from != STATE_UNSEEN) {
		if (vertex->state == from) {
			vertex->state = to;
			graph->queue[graph->queued_count++] = (struct visit){ block, owner };
		}
		return;
	}
	if (to == STATE_REACHABLE && (edge & 3) != AIM_START && !(vertex->proper_aims >> (edge & 3) & 1))
		return;
	uint64_t seen = graph->seen[block / 64];
	graph->seen[block / 64] = seen | UINT64_C(1) << block % 64;
	graph->queue[graph->queued_count] = (struct visit){ block, owner };
	graph->queued_count += ~seen >> block % 64 & 1;
}

/// A visit reads a vertex, then its edges. Each is fetched a few visits earlier.
/// Unless it is inlined, GCC takes a function that only prefetches for one without effect, and drops the
/// call.
__attribute__((always_inline)) static inline void look_ahead(const struct leak_graph *graph, size_t next)
{
	if (next + 2 * (size_t)LOOK_AHEAD < graph->queued_count)
		__builtin_prefetch(&graph->vertices[graph->queue[next + 2 * (size_t)LOOK_AHEAD].block], 1);
	if (next + LOOK_AHEAD < graph->queued_count)
		__builtin_prefetch(
			&graph->edges
				 .items[graph->vertices[graph->queue[next + LOOK_AHEAD].block].first_edge]);
}

/// Moves all that can be reached from the queue to another state. It goes
/// breadth first, so each block gets the owner that is nearest.
static void flood(struct leak_graph *graph, enum state from, enum state to)
{
	for (size_t next = 0; next < graph->queued_count; next++) {
		look_ahead(graph, next);
		struct visit visit = graph->queue[next];
		struct vertex *vertex = &graph->vertices[visit.block];
		vertex->owner = visit.owner;
		if (vertex->state == STATE_UNSEEN)
			vertex->state = to;
		for (uint32_t i = vertex->first_edge, end = vertex[1].first_edge; i < end; i++)
			reach(graph, graph->edges.items[i], from, to, visit.owner);
	}
}

static void flood_from_roots(struct leak_graph *graph, enum state to)
{
	ARRAY_EACH(root, &graph->roots)
		reach(graph, root->edge, STATE_UNSEEN, to, root->holder);
	flood(graph, STATE_UNSEEN, to);
}

/// The blocks that nothing has reached, by site and then by address. Sites are numbered as they first
/// allocate. The result is from pages_new(), with room for all blocks.
static uint32_t *list_unseen(const struct leak_graph *graph, size_t *count)
{
	const struct graph_block *blocks = graph->index->blocks;
	SCOPED(array) ARRAY(uint32_t) starts = { 0 };
	for (uint32_t block = 0; block < graph->count; block++) {
		if (graph->vertices[block].state != STATE_UNSEEN)
			continue;
		size_t site = blocks[block].site;
		if (site >= starts.count)
			array_extend(&starts, site + 1 - starts.count);
		starts.items[site]++;
	}
	*count = 0;
	ARRAY_EACH(start, &starts) {
		*count += *start;
		*start = (uint32_t)*count - *start;
	}
	uint32_t *unseen = pages_new(graph->count * sizeof *unseen);
	for (uint32_t block = 0; starts.items && block < graph->count; block++)
		if (graph->vertices[block].state == STATE_UNSEEN)
			unseen[starts.items[blocks[block].site]++] = block;
	return unseen;
}

/// The first block that is left leads all that it reaches, earlier leaders too. So a cycle is led by the site
/// that allocated first, such as a container and not its node, whichever addresses malloc has reused.
static void elect_leaders(struct leak_graph *graph)
{
	size_t count;
	uint32_t *unseen = list_unseen(graph, &count);
	for (size_t rank = 0; rank < count; rank++) {
		uint32_t block = unseen[rank];
		if (graph->vertices[block].state != STATE_UNSEEN)
			continue;
		graph->queued_count = 0;
		reach(graph, block << 2, STATE_UNSEEN, STATE_FOLLOWER, 0);
		flood(graph, STATE_UNSEEN, STATE_FOLLOWER);
		for (size_t next = 0; next < graph->queued_count; next++) {
			const struct vertex *vertex = &graph->vertices[graph->queue[next].block];
			for (uint32_t i = vertex->first_edge; i < vertex[1].first_edge; i++)
				if (graph->vertices[graph->edges.items[i] >> 2].state == STATE_LEADER)
					graph->vertices[graph->edges.items[i] >> 2].state = STATE_FOLLOWER;
		}
		graph->vertices[block].state = STATE_LEADER;
	}
	pages_free(unseen, graph->count * sizeof *unseen);
}

void leak_graph_classify(struct leak_graph *graph)
{
	enter_pending(graph);
	open_vertices(graph, graph->count);
	flood_from_roots(graph, STATE_REACHABLE);
	if (graph->queued_count == graph->count)
		return;
	flood_from_roots(graph, STATE_POSSIBLE);
	elect_leaders(graph);
	graph->queued_count = 0;
	for (uint32_t block = 0; block < graph->count; block++)
		reach(graph, block << 2, STATE_LEADER, STATE_LEADER, graph->index->blocks[block].site);
	flood(graph, STATE_FOLLOWER, STATE_INDIRECT);
}

enum leak_class leak_graph_class(const struct leak_graph *graph, uint32_t block, uint32_t *owner)
{
	static const enum leak_class classes[] = { [STATE_LEADER] = LEAK_DEFINITE,
						   [STATE_INDIRECT] = LEAK_INDIRECT,
						   [STATE_POSSIBLE] = LEAK_POSSIBLE,
						   [STATE_REACHABLE] = LEAK_REACHABLE };
	*owner = graph->vertices[block].owner;
	return classes[graph->vertices[block].state];
}
