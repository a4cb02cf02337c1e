/// Opens a profile of any format for queries. Every command that shows one, and the web server, uses this.
#pragma once

#include "base/error.h"
#include "query/analysis.h"

/// Loads at least the given `profile_part`s, and adds the suppressions of `options`, which may be NULL.
/// A file that is not whole opens too, and has `damage` set.
MUST_USE struct error *analysis_load(const char *path, unsigned parts, const struct stack_options *options,
				     struct analysis **out);
