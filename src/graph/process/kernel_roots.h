/// Finds the pointers that a stopped process has left with the kernel, which can hand them back: its signal
/// stacks, the data of its epoll events and timers, and its lists of robust futexes.
#pragma once

#include "base/array.h"
#include "graph/process/memory_source.h"
#include "wire/scan.h"

struct kernel_root {
	uint64_t word;
	const char *holder; ///< A constant, such as "[epoll]".
};

struct kernel_roots {
	struct kernel_root *items;
	size_t count, capacity;
};

/// `pid` may be that of any living thread. False if /proc withholds some of them.
bool kernel_roots_read(int32_t pid, struct memory_source *memory, const struct scan_record *record,
		       struct kernel_roots *out);
