/// Follows the pointers in a process's global and thread-local variables by their types.
#pragma once

#include "graph/native/native.h"

void globals_follow(struct native *native);
/// NULL if the variable can hold no pointer.
struct layout *variable_layout(struct native *native, struct type variable);
/// Starts a root, with the place where the variable is declared.
void variable_begin_root(struct native *native, struct type variable, enum path_kind kind, const char *name);

/// The module's program header of a type such as PT_TLS. False if it has none.
bool module_find_segment(const struct native *native, const struct loaded_module *module, uint32_t type,
			 GElf_Phdr *out);
/// Whether a module is an interpreter, whose variables its own reader knows better.
bool module_is_interpreter(const struct native *native, const struct loaded_module *module);
