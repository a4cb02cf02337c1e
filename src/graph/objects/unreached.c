/// Enters the blocks that no root reaches. Each group of them hangs from a leader, which no other group
/// points to, and the leaders hang from roots that say whether they are lost, garbage or weakly held.
#include "graph/objects/traversal.h"

struct block_numbers {
	uint32_t *items;
	size_t count, capacity;
};

/// Marks all that the block reaches. An earlier leader among those is one no longer.
static void elect(struct traversal *traversal, uint32_t leader, struct block_numbers *stack)
{
	const struct block_index *index = traversal->graph->index;
	struct block_state *states = traversal->graph->states;
	const struct sparse_copy *copy = traversal->image->copy;
	states[leader].is_seen = true;
	uint32_t reference_count = 0;
	for (array_add(stack, leader); stack->count;) {
		const struct graph_block *block = &index->blocks[stack->items[--stack->count]];
		const uint64_t end = graph_block_end(block);
		for (uint64_t at = block->start; (at = sparse_copy_next_pointer(copy, at, end)) < end;
		     at += 8) {
			uint32_t target = block_index_find(index, heap_image_word(traversal->image, at));
			if (target == NO_BLOCK || states[target].node)
				continue;
			reference_count += target == leader;
			states[target].is_leader = false;
			if (!states[target].is_seen)
				array_add(stack, target);
			states[target].is_seen = true;
		}
	}
	states[leader].is_leader = true;
	if (reference_count)
		map_put(&traversal->leader_references, leader, reference_count);
}

static void follow_leader(struct traversal *traversal, uint32_t leader)
{
	static const struct root_name garbage = { PATH_GARBAGE, "[garbage]" }, lost = { PATH_LOST, "[lost]" },
				      weak = { PATH_WEAK, "[held only by weak references]" };
	const struct graph_block *block = &traversal->graph->index->blocks[leader];
	struct object object = { block->start, block,
				 .reference_count = map_get(&traversal->leader_references, leader) };
	const struct open_reader *open = traversal_identify(traversal, &object);
	const bool is_garbage =
		open && (open->reader->has_tracing_gc ||
			 (open->reader->is_garbage && open->reader->is_garbage(open->state, &object)));
	const struct root_name *root = is_garbage                                        ? &garbage
				       : traversal->graph->states[leader].is_weakly_held ? &weak
											 : &lost;
	if (traversal->graph->steps.items[traversal->root_step].kind != root->kind)
		traversal_root(traversal, *root);
	traversal_follow(traversal, block->start, (struct target){ 0 });
}

/// A block that a reader identifies makes the better leader of a cycle, since types are followed from it.
static void elect_leaders(struct traversal *traversal, bool only_identified)
{
	const struct object_graph *graph = traversal->graph;
	SCOPED(array) struct block_numbers stack = { 0 };
	for (uint32_t i = 0; i < graph->index->count; i++) {
		struct object object = { graph->index->blocks[i].start, &graph->index->blocks[i] };
		if (!graph->states[i].node && !graph->states[i].is_seen &&
		    (!only_identified || traversal_identify(traversal, &object)))
			elect(traversal, i, &stack);
	}
}

void traversal_add_unreached(struct traversal *traversal)
{
	const struct object_graph *graph = traversal->graph;
	traversal_begin(traversal, STRENGTH_UNREACHED);
	traversal->root_step = 0;
	traversal->root_budget = GREATER(traversal->root_budget, (uint32_t)PATH_KIND_COUNT);
	elect_leaders(traversal, true);
	elect_leaders(traversal, false);
	traversal_follow_deferred(traversal);
	for (uint32_t i = 0; i < graph->index->count; i++)
		if (graph->states[i].is_leader)
			follow_leader(traversal, i);
	traversal_finish(traversal);
	// The election went by all words, and readers may since have found that some hold nothing.
	for (uint32_t i = 0; i < graph->index->count; i++) {
		if (graph->states[i].node)
			continue;
		graph->states[i].is_leader = true;
		traversal->root_step = 0;
		follow_leader(traversal, i);
		traversal_finish(traversal);
	}
}
