/// Maps call stacks to the nodes of a caller's own tree, one label at a time from the outermost. It remembers
/// where each stack led, so the callers that stacks share are followed only once.
#pragma once

#include "query/stacks.h"

/// Set the first three, and zero the rest. Position 0 is the tree's root.
struct stack_map {
	const struct stacks *stacks;
	/// Finds or adds the child of `position` for `label`.
	uint32_t (*child)(void *context, uint32_t position, uint32_t label);
	void *context;
	uint32_t *positions; ///< By node of `stacks`: one more than where its last label leads, or 0.
	ARRAY(uint32_t) pending;
};

/// Where the stack leads. The empty stack leads to the root's child for LABEL_NO_STACK.
uint32_t stack_map_follow(struct stack_map *map, struct stack_end end);
void drop_stack_map(struct stack_map *map);
