/// Adds up the blocks of each type and what they retain, and gives the large types a row.
#include "base/memory.h"
#include "graph/holders/tables.h"
#include "graph/objects/content.h"

enum {
	MAX_ROWS = 2000
};

struct type_sums {
	struct amount amount;
	uint64_t retained_bytes;
	uint64_t evidence_bytes[EVIDENCE_COUNT];
	bool is_open; ///< The walk of the dominator tree is below a block of this type.
};

/// A node, by its place in the walk of the dominator tree. Those that are no blocks are zeroed.
struct __attribute__((packed, aligned(4))) placed_block {
	uint64_t size : GRAPH_SIZE_BITS, type : 64 - GRAPH_SIZE_BITS;
	uint32_t end;
};

struct open_type {
	uint32_t type, end;
	uint64_t earlier_bytes;
};

/// A block without a type gets one that tells its content and its size.
static void name_contents(struct object_graph *graph)
{
	SCOPED(map) struct map types = { 0 };
	for (uint32_t i = 0; i < graph->index->count; i++) {
		struct block_state *state = &graph->states[i];
		if (state->evidence)
			continue;
		uint64_t size_class = content_size_class(state->type, graph->index->blocks[i].size);
		uint64_t key = size_class * CONTENT_COUNT + state->type;
		uint32_t type = map_get(&types, key);
		if (!type && graph->types.count < MAX_TYPES) {
			SCOPED(memory) char *name = content_name(state->type, size_class);
			type = (uint32_t)array_add(&graph->types,
						   { string_pool_intern(&graph->texts, name) });
			map_put(&types, key, type);
		}
		state->type = type;
	}
}

static void count_blocks(const struct summary *summary, struct type_sums *sums, struct placed_block *placed)
{
	const struct object_graph *graph = summary->graph;
	for (uint32_t i = 0; i < graph->index->count; i++) {
		const struct block_state *state = &graph->states[i];
		__builtin_prefetch(
			&summary->dominators.nodes[graph->states[LESSER(i + 16, graph->index->count)].node]);
		const struct dominator *place = &summary->dominators.nodes[state->node];
		struct amount amount = summary_block_amount(summary, i);
		amount_add(&sums[state->type].amount, amount);
		sums[state->type].evidence_bytes[state->evidence] += amount.bytes + amount.count;
		placed[place->first] = (struct placed_block){ amount.bytes, state->type, place->end };
	}
}

/// A block below another of its type is part of what that one retains.
static void count_retained(const struct placed_block *placed, uint32_t count, struct type_sums *sums)
{
	SCOPED(array) ARRAY(struct open_type) open = { 0 };
	uint64_t bytes = 0;
	for (uint32_t i = 0; i <= count; i++) {
		for (; open.count && open.items[open.count - 1].end <= i; open.count--) {
			const struct open_type *last = &open.items[open.count - 1];
			sums[last->type].retained_bytes += bytes - last->earlier_bytes;
			sums[last->type].is_open = false;
		}
		if (placed[i].type && !sums[placed[i].type].is_open) {
			array_add(&open, { placed[i].type, placed[i].end, bytes });
			sums[placed[i].type].is_open = true;
		}
		bytes += placed[i].size;
	}
}

static uint8_t main_evidence(const struct type_sums *sums)
{
	uint8_t best = 0;
	for (int evidence = 1; evidence < EVIDENCE_COUNT; evidence++)
		if (sums->evidence_bytes[evidence] > sums->evidence_bytes[best])
			best = (uint8_t)evidence;
	return best;
}

void type_table_fill(struct summary *summary)
{
	struct object_graph *graph = summary->graph;
	name_contents(graph);
	SCOPED(memory) struct type_sums *sums = NEW_ARRAY(struct type_sums, graph->types.count);
	const size_t placed_bytes = (graph->node_count + (size_t)1) * sizeof(struct placed_block);
	struct placed_block *placed = pages_new(placed_bytes);
	count_blocks(summary, sums, placed);
	count_retained(placed, graph->node_count, sums);
	pages_free(placed, placed_bytes);

	SCOPED(memory) uint64_t *sizes = NEW_ARRAY(uint64_t, graph->types.count);
	for (size_t type = 0; type < graph->types.count; type++)
		sizes[type] = sums[type].retained_bytes;
	uint64_t cutoff = summary->row->least_type_bytes =
		summary_cutoff(sizes, graph->types.count, MAX_ROWS);
	summary->type_rows = NEW_ARRAY(uint32_t, graph->types.count);
	for (size_t type = CONTENT_COUNT; type < graph->types.count; type++)
		if (sums[type].amount.count && (!cutoff || sums[type].retained_bytes > cutoff))
			summary->type_rows[type] = (uint32_t)array_add(
				&summary->out->object_types,
				{ 1, summary_text(summary, graph->types.items[type].text),
				  main_evidence(&sums[type]), sums[type].amount, sums[type].retained_bytes });
}
