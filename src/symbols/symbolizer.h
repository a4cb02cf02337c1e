/// Gives a profile's native frames their names, lines and inlined callers.
#pragma once

#include "profile/profile.h"

struct symbolizer_options {
	const char *const *debug_dirs; ///< Searched before the system's. Ends with NULL; may be NULL.
	const char *sysroot; ///< Where the profiled machine's files are, or NULL.
	bool debuginfod; ///< Ask the servers in DEBUGINFOD_URLS.
	uint64_t debuginfod_limit_ns; ///< For all downloads together; 0 for the default.
	bool no_cache; ///< Neither read nor write the user's cache of names.
	/// Called now and then, on the resolving thread. May be NULL.
	void (*progress)(void *context, const char *module, size_t done_frames, size_t total_frames);
	void *context;
};

/// Remembers what it has resolved, so a later profile of the same run costs only its new frames.
/// Used by one thread at a time.
struct symbolizer;

/// `options` and what it points to must outlive the result.
struct symbolizer *symbolizer_new(const struct symbolizer_options *options);
void symbolizer_free(struct symbolizer *symbolizer);
DEFINE_DROP(symbolizer)

/// Reads `modules` and `frames`, and changes only the strings and the tables of PART_NAMES. A module
/// that cannot be read keeps the names that it has, or gets a note that says why it has none.
void symbolizer_resolve(struct symbolizer *symbolizer, struct profile *profile);
