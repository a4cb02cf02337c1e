/// Lets a container or a smart pointer keep its blocks to itself. A plain pointer to one of those, as from a
/// second index, does not keep it alive, so it waits until the owners that are in reach have been followed.
#pragma once

#include "graph/native/native.h"

/// Notes that the slot leads to the block.
void ownership_note(struct native *native, const struct slot *slot, const struct graph_block *block);
/// For a plain pointer. False if it is not to be followed now.
bool ownership_admits(struct native *native, const struct slot *slot, uint64_t pointer);
/// Plain pointers wait from here on. Only for `add_roots`, which has to call the next before it returns.
void ownership_begin(struct native *native);
/// Follows all that the roots since then lead to. Later roots neither take nor share it.
void ownership_settle(struct native *native);
