/// Maps call stacks to the nodes of a tree that the caller builds.
#include "query/stack_map.h"

#include "base/memory.h"

static uint32_t descend(struct stack_map *map, uint32_t position, uint32_t node, uint32_t max_labels)
{
	struct label_span labels = stacks_frame_labels(map->stacks, map->stacks->nodes[node].frame);
	for (uint32_t i = 0; i < LESSER(labels.count, max_labels); i++)
		position = map->child(map->context, position, labels.items[i]);
	return position;
}

uint32_t stack_map_follow(struct stack_map *map, struct stack_end end)
{
	if (!end.count)
		return map->child(map->context, 0, LABEL_NO_STACK);
	if (!map->positions) {
		map->positions = NEW_ARRAY(uint32_t, map->stacks->node_count);
		map->positions[0] = 1;
	}
	uint32_t node = map->stacks->nodes[end.node].parent;
	for (; !map->positions[node]; node = map->stacks->nodes[node].parent)
		array_add(&map->pending, node);
	uint32_t position = map->positions[node] - 1;
	while (map->pending.count) {
		node = map->pending.items[--map->pending.count];
		position = descend(map, position, node, UINT32_MAX);
		map->positions[node] = position + 1;
	}
	return descend(map, position, end.node, end.count);
}

void drop_stack_map(struct stack_map *map)
{
	free(map->positions);
	array_free(&map->pending);
}
