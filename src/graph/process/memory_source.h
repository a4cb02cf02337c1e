/// Reads the memory of another process, be it a stopped one or a core file.
#pragma once

#include "base/proc.h"

#include <sys/types.h>

/// Places that may hold pointers, and that a scan could not read.
enum unread_place {
	UNREAD_PAGES = 1 << 0,
	UNREAD_SHARED = 1 << 1, ///< Shared pages that are not in the process's page tables.
	UNREAD_REQUESTS = 1 << 2, ///< Those that wait in io_uring or in the kernel's asynchronous I/O.
	UNREAD_DEVICE = 1 << 3,
	UNREAD_EPOLL = 1 << 4,
};

/// False ends the listing.
typedef bool written_pages_visitor(void *context, uint64_t start, uint64_t end);

/// The first member of the struct of each kind of source. Used by one thread at a time.
struct memory_source {
	/// As pread(): it may read less than was asked, gives 0 if the process has gone, and -1 if the first
	/// page cannot be read.
	ssize_t (*read)(struct memory_source *source, uint64_t address, void *out, size_t size);
	/// Visits, in order, the runs of pages that the program may have written. Pages that are all zeroes
	/// or are as in their file may be left out.
	void (*each_written)(struct memory_source *source, const struct proc_area *area,
			     written_pages_visitor *visit, void *context);
	unsigned unread_places; ///< Bits of `enum unread_place`, which the source and its users add to.
};

static inline bool memory_source_peek(struct memory_source *source, uint64_t address, void *out, size_t size)
{
	return source->read(source, address, out, size) == (ssize_t)size;
}
