/// Tells a block's type from the template arguments of the library function that allocated it.
#pragma once

#include "graph/native/native.h"

/// NULL if the stack says nothing, or says something that the block's size rules out. Valid until the next
/// call.
const struct site_type *site_type_of(struct native *native, const struct graph_block *block);
/// Names the block after its stack, and sets the object's layout. False if there is no layout to set.
bool site_identify(struct native *native, struct object *object);

/// With its scopes, where the entry has a symbol. The caller frees it.
char *function_name(Dwarf_Die *function);
/// Whether a function of that name belongs to the standard library of C++ or Rust.
bool function_is_library(const char *name);
