/// Which pages of a process are in RAM. It needs the right to read /proc/PID/pagemap, and no more.
#pragma once

#include "base/array.h"
#include "base/scope.h"

enum page_kind {
	PAGE_PRIVATE, ///< Anonymous.
	PAGE_FORKED, ///< Anonymous, and shared with another process until either writes to it.
	PAGE_FILE, ///< Of a file or of shared memory.
};

struct page_run {
	uint64_t start, end;
	enum page_kind kind;
};

struct page_runs {
	struct page_run *items;
	size_t count, capacity;
};

enum pagemap_method {
	/// Calls every anonymous page private. From Linux 6.7 on, untouched memory then costs nothing.
	PAGEMAP_QUICK,
	/// The same for memory that no file is behind, and several times faster.
	PAGEMAP_ANONYMOUS,
	/// Tells private from forked pages, and costs about 1 ms per GiB of address space more.
	PAGEMAP_WITH_SHARING,
};

/// False under gVisor, and on a kernel that was built without it.
bool pagemap_exists(void);
/// Whether a 64-bit entry of /proc/PID/pagemap is for a page in swap.
bool pagemap_entry_is_swapped(uint64_t entry);
/// Whether this kernel can pass over untouched memory at no cost.
bool pagemap_skips_holes(void);
/// -1 if it cannot be opened. The descriptor stays with the address space of now.
int pagemap_open(int32_t pid);
/// The first page from `start` on that may be in RAM or in swap, or `end`. It is `start` unless
/// pagemap_skips_holes().
uint64_t pagemap_first_used(int fd, uint64_t start, uint64_t end);
/// Appends the resident pages between two page boundaries, in order. Pages that were only read, and so are
/// the kernel's zero page, are left out where the kernel tells. False if the address space has gone.
bool pagemap_scan(int fd, enum pagemap_method method, uint64_t start, uint64_t end, struct page_runs *runs);
