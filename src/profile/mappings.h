/// The names under which a profile stores memory from mmap, mremap and brk, as the resource `mapping`.
#pragma once

#include "profile/profile.h"

#include <string.h>

#define MAPPING_NAME "mapping"
#define MAPPING_DESCRIPTION "ranges from mmap, mremap and brk"

/// The `entry` of its sites: for anonymous ranges, private ones of files, shared ones, and the break.
static const char *const mapping_entries[] = { "mmap", "mmap (file)", "mmap (shared)", "brk" };

/// The resource's row, or 0 if it was not recorded.
static inline unsigned profile_mapping_resource(const struct profile *profile)
{
	for (unsigned row = 1; row < profile->resources.count; row++)
		if (strcmp(profile_text(profile, profile->resources.items[row].name), MAPPING_NAME) == 0)
			return row;
	return 0;
}
