/// Other tools' command lines. Each runs as `heaptally NAME`, and by a link of that name in compat/bin.
///
/// A tool's folder lists its own in a file named front_ends.c, from whose rows the build makes the links.
#pragma once

#include "base/error.h"

#include <stdbool.h>

struct front_end {
	const char *name;
	/// Parses its own options, prints its own messages and returns the exit status.
	int (*main)(int argc, char **argv);
	bool is_hidden; ///< Not for people.
};

/// NULL if there is none.
const struct front_end *front_end_find(const char *name);
/// All their names, with commas between. The caller frees it.
char *front_end_names(void);

/// Becomes `heaptally ARGUMENTS...`, and returns only if that fails. `arguments` ends with NULL.
MUST_USE struct error *front_end_exec(const char *const *arguments);
