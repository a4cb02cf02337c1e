/// Demangles linker symbols into the names that are in the source.
#pragma once

#include "profile/code.h"

/// The plain qualified name of a C, C++, Rust or Fortran symbol: without arguments, return type, hash,
/// version (`@GLIBC_2.34`) or the suffix of a compiler's clone (`.isra.0`). The caller frees it.
/// `*language` is what the mangling reveals, or LANGUAGE_UNKNOWN if there was none to undo.
__attribute__((returns_nonnull)) char *demangle_symbol(const char *symbol, enum language *language);
