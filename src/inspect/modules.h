/// Finds the programs and libraries that a process has loaded, from their headers in its memory.
#pragma once

#include "account/placement.h"
#include "inspect/heap/memory.h"
#include "profile/profile.h"

struct loaded_module {
	struct placement placement;
	const struct proc_area *area; ///< Its first.
};

/// Sorted by address.
struct loaded_modules {
	struct loaded_module *items;
	size_t count, capacity;
};

/// Also adds them to the profile's modules, with the build ids that they have in memory.
void loaded_modules_find(struct memory_source *source, const struct proc_areas *areas,
			 struct profile *profile, struct loaded_modules *out);
/// Opens the files of a running process as it sees them, even deleted ones or those of another mount
/// namespace, and sets each module's `held_fd`. The caller closes them.
void loaded_modules_hold_files(const struct loaded_modules *modules, int32_t pid, struct profile *profile);
