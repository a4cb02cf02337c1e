/// The options that every command that reads a profile shares, and how such a command opens one.
#pragma once

#include "base/options.h"
#include "query/query.h"

struct selectors {
	struct selection selection;
	struct stack_options stacks;
};

/// The row of --width, for a uint64_t that goes to page_open().
#define WIDTH_OPTION(field) \
	{ \
		"width", .kind = OPTION_COUNT, field, \
			 .help = "shorten names to fit this many columns (default: the terminal's, or 110)" \
	}

/// Sets a `struct selectors`.
extern const struct option_group selector_options;

/// `operand`, or without one the newest profile in the current folder. The caller frees `*path`.
MUST_USE struct error *profile_choose(const char *operand, char **path);

/// analysis_load() for an operand, which is as in profile_choose(). Warns on stderr of a damaged file.
MUST_USE struct error *analysis_open(const char *operand, unsigned parts, const struct stack_options *options,
				     struct analysis **out);
