/// Reads and writes profile files.
#pragma once

#include "base/error.h"
#include "profile/schema.h"

/// Loads the core, the names and the given `parts`. A file that is cut off or damaged loads as far as it
/// is whole, with `damage` set; one that has nothing whole, or is no profile, is an error.
MUST_USE struct error *profile_load(const char *path, unsigned parts, struct profile **out);
/// The same from bytes in memory.
MUST_USE struct error *profile_parse(const void *bytes, size_t size, unsigned parts, struct profile **out);

struct save_options {
	/// Sync the contents before they replace the old file.
	bool durable;
	/// Runs on the calling thread while others compress. It may add strings and change PART_NAMES.
	void (*meanwhile)(struct profile *profile, void *context);
	void *context;
};

/// Replaces `path` in one step. `options` may be NULL.
MUST_USE struct error *profile_save(struct profile *profile, const char *path,
				    const struct save_options *options);
