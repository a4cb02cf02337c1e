/// Folds recursion out of stacks: when a function recurs, its earlier call and the frames in between are
/// dropped.
#include "query/labels.h"

#include "base/memory.h"

/// Each new node has one label, and its frame is `first_frame` plus that label.
struct folder {
	struct stacks *stacks;
	uint32_t first_frame;
	struct map steps; ///< From a node and a label called from it, to the node that results.
	uint8_t *seen; ///< By function: whether any node has it yet. Spares most searches in a deep stack.
};

static uint32_t function_of(const struct folder *folder, uint32_t node)
{
	const struct stacks *stacks = folder->stacks;
	return stacks_label(stacks, stacks->folded_nodes.items[node].frame - folder->first_frame)->function;
}

static uint32_t step(struct folder *folder, uint32_t from, uint32_t label)
{
	uint32_t node = map_get(&folder->steps, map_pair(from, label));
	if (node)
		return node;

	struct stacks *stacks = folder->stacks;
	uint32_t function = stacks_label(stacks, label)->function;
	uint32_t earlier = folder->seen[function] ? from : 0;
	while (earlier && function_of(folder, earlier) != function)
		earlier = stacks->folded_nodes.items[earlier].parent;
	folder->seen[function] = true;

	uint32_t parent = earlier ? stacks->folded_nodes.items[earlier].parent : from;
	node = map_get(&folder->steps, map_pair(parent, label));
	if (!node) {
		node = (uint32_t)array_add(&stacks->folded_nodes, { parent, folder->first_frame + label });
		map_put(&folder->steps, map_pair(parent, label), node);
	}
	map_put(&folder->steps, map_pair(from, label), node);
	return node;
}

void recursion_fold(struct stacks *stacks)
{
	SCOPED(memory) uint8_t *seen = NEW_ARRAY(uint8_t, stacks->labels.count);
	struct folder folder = { stacks, (uint32_t)stacks->frames.count, .seen = seen };
	for (uint32_t label = 0; label < stacks->labels.count; label++) {
		uint32_t first = (uint32_t)array_add(&stacks->label_ids, label);
		bool wraps = stacks_label(stacks, label)->flags & LABEL_WRAPPER;
		array_add(&stacks->frames, { .first = first, .count = 1, .own_count = !wraps });
	}

	array_extend(&stacks->folded_nodes, 1);
	stacks->folded_node_of = NEW_ARRAY(uint32_t, stacks->node_count);
	for (size_t i = 1; i < stacks->node_count; i++) {
		struct label_span labels = stacks_frame_labels(stacks, stacks->nodes[i].frame);
		uint32_t node = stacks->folded_node_of[stacks->nodes[i].parent];
		for (uint32_t j = 0; j < labels.count; j++)
			node = step(&folder, node, labels.items[j]);
		stacks->folded_node_of[i] = node;
	}
	map_free(&folder.steps);
	stacks->nodes = stacks->folded_nodes.items;
	stacks->node_count = stacks->folded_nodes.count;
}
