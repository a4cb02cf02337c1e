/// Names C++ objects by their vtables, through the RTTI that even a stripped program has, or else by symbol.
#pragma once

#include "graph/native/native.h"

/// The vtable that the word at `address` points to, or NULL. Valid until the next call.
const struct vtable *vtable_of(struct native *native, uint64_t address);
/// For a block that starts with a vtable: names it, and sets the object's layout. False for any other.
bool vtable_identify(struct native *native, struct object *object);
