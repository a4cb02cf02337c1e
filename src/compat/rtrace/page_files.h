/// The two attachments of the module `pagemap`: a copy of /proc/PID/maps, and the state of each page.
#pragma once

#include "base/error.h"
#include "profile/profile.h"

#include <stdio.h>

#define MAPS_ATTACHMENT "maps"
#define PAGES_ATTACHMENT "pageflags"

/// The second file has one of these for each area, followed by its pages.
struct page_file_area {
	uint64_t start, end;
	uint32_t record_bytes, padding;
};

enum {
	PAGE_INFO_SWAPPED = 1,
	PAGE_INFO_IN_RAM = 2,
	PAGE_INFO_ZERO = 4,
};

/// Bits of /proc/kpageflags.
enum {
	PAGE_FLAG_DIRTY = 1 << 4,
	PAGE_FLAG_ANONYMOUS = 1 << 12,
};

struct page_record {
	uint32_t info, padding;
	uint64_t flags;
	uint32_t map_count, more_padding;
};

/// Attaches the latest survey of `pid` in `profile`, if there is one, to a binary trace in `folder`.
MUST_USE struct error *page_files_attach(const struct profile *profile, int32_t pid, const char *folder,
					 FILE *trace);
