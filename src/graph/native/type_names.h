/// Spells the names of C++ and Rust types as people write them, whichever compiler or demangler gave them.
#pragma once

#include <stdbool.h>
#include <stdint.h>

/// Without default arguments, inline namespaces and the paths of Rust's own library. The caller frees it.
char *type_name_simplify(const char *name, bool is_rust);
/// A hash that is the same for all spellings of one C++ type.
uint64_t type_name_key(const char *name);
/// The first template argument, or NULL. The caller frees it.
char *type_name_first_argument(const char *name);
/// Whether `name`, up to its template arguments, is one of `choices`, which have '|' between them.
bool type_name_is_among(const char *name, const char *choices);
