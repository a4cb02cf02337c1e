/// The blocks that belong to one garbage-collected runtime, and the roots that all such runtimes have.
#pragma once

#include "graph/objects/reader.h"

/// A zeroed one is empty.
struct object_set {
	struct address_ranges ranges; ///< The caller adds to them, in any order, until the set is sealed.
	const struct block_index *index;
	uint64_t *bits; ///< By block.
};

/// From now on, the set has the blocks of `index` that start within its ranges.
void object_set_seal(struct object_set *set, const struct block_index *index);
void drop_object_set(struct object_set *set);

static inline bool object_set_has(const struct object_set *set, const struct graph_block *block)
{
	size_t row = (size_t)(block - set->index->blocks);
	return set->bits[row / 64] >> row % 64 & 1;
}

/// The block of the set that `address` points to or into, or NULL.
static inline const struct graph_block *object_set_find(const struct object_set *set, uint64_t address)
{
	uint32_t row = block_index_find(set->index, address);
	return row != NO_BLOCK && object_set_has(set, &set->index->blocks[row]) ? &set->index->blocks[row]
										: NULL;
}

/// Adds a note if the process is a forked child, since a listed object does not tell who made it.
void object_set_note_inherited(const struct object_set *set, struct traversal *traversal);
/// Follows the registers that point into the set. A thread that was stopped between two allocations need not
/// have told its garbage collector of the objects that it works on.
void object_set_follow_registers(const struct object_set *set, struct traversal *traversal,
				 const struct stopped_process *stopped);
/// For a heap that could not be read whole, in which an object without a known holder need not be garbage:
/// puts all such objects under a root that says so. It belongs in the last strength that has roots.
void object_set_follow_rest(const struct object_set *set, struct traversal *traversal);

/// Runs the statement for the address of each pointer in a range that has not been taken.
#define POINTERS_EACH(at, copy, start, end) \
	for (uint64_t at = (start), at##_end = (end); \
	     (at = sparse_copy_next_pointer((copy), at, at##_end)) < at##_end; at += 8)
