/// Compiles the user's regular expressions for function names, within a limit on their cost.
#pragma once

#include "base/error.h"

#include <regex.h>

/// Takes POSIX extended syntax, and refuses what would be too large. `flags` is 0 or REG_ICASE. On success
/// the caller calls regfree().
MUST_USE struct error *pattern_compile(const char *pattern, int flags, regex_t *out);
