/// One leak scan of a stopped process, which a worker thread runs.
#pragma once

#include "account/heap_copy.h"
#include "graph/graph.h"
#include "graph/roots.h"
#include "stop/process.h"

/// A `holder` whose name is not yet a text of the profile.
struct found_holder {
	struct holder holder;
	char *name; ///< May be NULL.
};

/// Places that may hold pointers, and that a scan could not read.
enum unread_place {
	UNREAD_PAGES = 1 << 0,
	UNREAD_SHARED = 1 << 1, ///< Shared pages that are not in the process's page tables.
	UNREAD_REQUESTS = 1 << 2, ///< Those that wait in io_uring or in the kernel's asynchronous I/O.
	UNREAD_DEVICE = 1 << 3,
	UNREAD_EPOLL = 1 << 4,
};

/// Zeroed, but for the first four fields, `sample_bytes`, `stop` and `stopped`'s descriptor, placements,
/// handles, pools, mappings and gaps.
struct scan {
	int32_t pid;
	struct scan_record record;
	struct heap_copy *copy;
	/// How many pointers in globals get holders of their own; the others get one for each module.
	size_t holder_budget;
	struct stopped_process stopped;
	/// By site; NULL unless a runtime's objects are sampled. Its collector frees those, so none is lost.
	uint32_t *sample_bytes;
	/// NULL unless the collector was asked to stop the threads that the record does not list.
	struct process_stop *stop;

	/// Why there is no result, to follow "because"; NULL if there is one.
	const char *failure;
	ARRAY(struct found_holder) holders;
	/// With the copy's numbers for sites, indexes of `holders`, and no time. Not sorted.
	ARRAY(struct reachability) reaches;
	uint64_t live_bytes;
	unsigned unread_places; ///< Bits of `enum unread_place`.
	bool has_disturbed_threads; ///< The stop has changed how a system call ends.

	// Private.
	struct graph *graph;
	struct address_ranges constants;
};

/// Reads the process's memory, and ends `stop`. The process may go on afterwards.
void scan_read(struct scan *scan);
/// Fills in the result.
void scan_conclude(struct scan *scan);
/// Releases all but `copy`.
void drop_scan(struct scan *scan);
