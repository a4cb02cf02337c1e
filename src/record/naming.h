/// The options and the progress display of the commands that resolve names.
#pragma once

#include "base/options.h"
#include "base/terminal.h"
#include "symbols/symbolizer.h"

/// The defaults are all zeroes.
struct naming_settings {
	struct text_list debug_dirs;
	const char *sysroot; ///< Not in the group: a program that runs here has its files here.
	bool debuginfod;
	uint64_t debuginfod_limit_ns;
	bool fresh_names;
};

/// Sets the fields of a `struct naming_settings`.
extern const struct option_group naming_options;

/// A symbolizer with the user's settings. Used by one thread at a time.
struct naming;

/// Refuses settings that cannot work, such as a folder that does not exist. `settings` must outlive the
/// result.
MUST_USE struct error *naming_new(const struct naming_settings *settings, struct naming **out);
void naming_free(struct naming *naming);
DEFINE_DROP(naming)

/// Those of the settings, ended with NULL.
const char *const *naming_debug_dirs(const struct naming *naming);
/// Calls symbolizer_resolve(). With `show_progress`, a terminal shows it once it has taken a second.
void naming_resolve(struct naming *naming, struct profile *profile, bool show_progress);
