/// Follows typed pointers. A pointer may be stale and the heap corrupt, so each type is checked against the
/// block before it is believed.
#pragma once

#include "graph/native/native.h"

/// Runs the slots of `count` objects that lie side by side.
void follow_slots(struct native *native, struct layout *layout, uint64_t address, uint64_t count);
/// A pointer to one object or to an array of them. `layout` may be NULL.
void follow_pointer(struct native *native, const struct slot *slot, struct layout *layout, uint64_t pointer);
/// `count` objects at `address` are all that a container keeps in their block, which gets the slot's `name`.
void follow_storage(struct native *native, const struct slot *slot, uint64_t address, uint64_t count);
/// The block that starts at `address` and has at least so many bytes, or NULL.
const struct graph_block *follow_block_at(const struct native *native, uint64_t address, uint64_t size);
/// For a container that is not as its type says. Its pointers are left to the search without types.
void follow_count_damaged(struct native *native);

/// A pointer to the slot's `layout`.
slot_walker walk_pointer;
/// Every word that points to a block is followed, without a type.
slot_walker walk_words;
/// The same, but they hold nothing.
slot_walker walk_weak;
/// Elements of the slot's `layout`.
slot_walker walk_array;
/// One of several layouts.
slot_walker walk_choice;

enum choice_field {
	CHOICE_TAG_OFFSET,
	CHOICE_TAG_SIZE,
	CHOICE_FIRST, ///< In `choices`.
	CHOICE_COUNT,
};
