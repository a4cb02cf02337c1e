/// Matches names against patterns with `*` and `?`.
#pragma once

#include <stdbool.h>

/// Whether `pattern` matches all of `text`. `*` stands for any text, and `?` for one character. Unlike in
/// fnmatch(), brackets are plain text, as in `operator new[]`.
bool wildcard_matches(const char *pattern, const char *text);
