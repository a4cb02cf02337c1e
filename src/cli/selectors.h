/// The options that every command that reads a profile shares, and how such a command opens one.
#pragma once

#include "cli/options.h"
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

/// Every command opens profiles through this. It loads the given `profile_part`s, and warns on stderr of a
/// file that is not whole. A NULL `operand` is as in profile_choose(); `options` may be NULL.
MUST_USE struct error *analysis_open(const char *operand, unsigned parts, const struct stack_options *options,
				     struct analysis **out);
