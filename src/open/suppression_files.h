/// Suppressions as LeakSanitizer and Valgrind write them. One file may mix the two.
#pragma once

#include "base/error.h"
#include "query/stacks.h"

/// Adds the rules of each file to the profile, unless it has them already. `profile` gets none on failure.
MUST_USE struct error *suppression_files_load(const struct suppression_options *options,
					      struct profile *profile);
/// Makes a profile that has only the rules, for `options->rules`. Whoever opens more than one profile needs
/// that, since a file may be a pipe, which can be read only once.
MUST_USE struct error *suppression_files_read(const struct suppression_options *options,
					      struct profile **out);
/// Gives `to` the rules that `from` has.
void suppressions_copy(const struct profile *from, struct profile *to);

#define SUPPRESSION_OPTIONS(offset) \
	{ "suppressions",   0, \
	  "FILE",           "hide the leaks that this file lists, in LeakSanitizer's or Valgrind's syntax", \
	  OPTION_LIST,      (offset) + offsetof(struct suppression_options, files), \
	  .file = FILE_READ }, \
	{ \
		"bare-leaks", 0, NULL, "leave out the built-in suppressions", OPTION_FLAG, \
			(offset) + offsetof(struct suppression_options, without_defaults) \
	}
