/// Finds the programs and libraries that a process has loaded, from their headers in its memory.
#pragma once

#include "account/placement.h"
#include "graph/process/memory_source.h"
#include "profile/profile.h"

struct found_module {
	struct placement placement;
	const struct proc_area *area; ///< Its first.
	uint64_t locals_bytes; ///< Of its thread-local variables.
};

/// Sorted by address.
struct found_modules {
	struct found_module *items;
	size_t count, capacity;
};

/// Replaces what `out` had. Those that are new are added to the profile's modules, with the build ids that
/// they have in memory.
void found_modules_find(struct memory_source *source, const struct proc_areas *areas, struct profile *profile,
			struct found_modules *out);
/// Opens the files of a running process as it sees them, even deleted ones or those of another mount
/// namespace, and sets each module's `held_fd`. The caller closes them.
void found_modules_hold_files(const struct found_modules *modules, int32_t pid, struct profile *profile);
