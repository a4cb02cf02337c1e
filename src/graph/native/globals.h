/// Follows the pointers in a process's global and thread-local variables by their types.
#pragma once

#include "graph/native/native.h"

void globals_follow(struct native *native);
/// Starts the root for a variable, and gives its layout; NULL if it has no type.
struct layout *variable_begin(struct native *native, struct type variable, enum path_kind kind,
			      const char *name);
/// Whether a module is an interpreter, whose variables its own reader knows better.
bool module_is_interpreter(const struct native *native, const struct loaded_module *module);
