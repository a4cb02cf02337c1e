/// Finds functions that a library does not export, in the symbol table of its file.
#pragma once

#include "agent/core/objects.h"

/// Sets each of `addresses` to the function of that name, or to NULL.
void local_symbols_find(const struct link_map *object, const char *const *names, void **addresses,
			size_t count);
