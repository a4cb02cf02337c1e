/// `sp-rtrace-resolve`: adds names to the frames of a text trace.
#pragma once

#include "base/error.h"

#include <stdbool.h>

struct resolve_options {
	bool only_symbols, full_paths, keeps_names;
	const char *root; ///< May be NULL.
};

/// Reads `in` twice, from its start.
MUST_USE struct error *resolve_text(FILE *in, const struct resolve_options *options, FILE *out);
