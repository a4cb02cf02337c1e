/// Keeps a bit for each block that has an owner, and a list of the plain pointers that wait.
#include "graph/native/ownership.h"

#include "base/memory.h"
#include "graph/native/follow.h"

void ownership_note(struct native *native, const struct slot *slot, const struct graph_block *block)
{
	if (!slot->owns || !block)
		return;
	const struct block_index *index = native->image->index;
	const size_t row = (size_t)(block - index->blocks);
	if (!native->is_owned)
		native->is_owned = NEW_ARRAY(uint64_t, index->count / 64 + 1);
	native->is_owned[row / 64] |= UINT64_C(1) << row % 64;
}

static bool is_owned(const struct native *native, uint64_t pointer)
{
	const uint32_t row = native->is_owned ? block_index_find(native->image->index, pointer) : NO_BLOCK;
	return row != NO_BLOCK && native->is_owned[row / 64] >> row % 64 & 1;
}

bool ownership_admits(struct native *native, const struct slot *slot, uint64_t pointer)
{
	if (!pointer || is_owned(native, pointer))
		return false;
	// C has no owners to wait for.
	if (!native->defers_pointers || !slot->may_be_borrowed)
		return true;
	array_add(&native->deferred, { pointer, slot, traversal_source(native->traversal) });
	return false;
}

void ownership_begin(struct native *native)
{
	native->defers_pointers = true;
}

void ownership_settle(struct native *native)
{
	for (traversal_drain(native->traversal); native->deferred.count; traversal_drain(native->traversal)) {
		// Following a pointer only queues its target, so the list does not grow meanwhile.
		ARRAY_EACH(deferred, &native->deferred) {
			traversal_return_to(native->traversal, deferred->source);
			if (!is_owned(native, deferred->pointer))
				follow_pointer(native, deferred->slot, deferred->slot->layout,
					       deferred->pointer);
		}
		native->deferred.count = 0;
	}
	native->defers_pointers = false;
	traversal_settle(native->traversal);
}
