/// One scan of a stopped process, for the classes of --leaks, for the types and holders of --holders, or for
/// both. The process is read once, and may run on while the rest is worked out. One thread at a time uses it.
#pragma once

#include "graph/leaks/leak_scan.h"
#include "graph/objects/heap_image.h"

struct scan {
	// The caller sets these, and zeroes the rest.
	struct stopped_process stopped; ///< With its `areas`, but without `roots`.
	struct block_index
		*index; ///< It need not be sealed, which can often wait until the process runs again.
	bool wants_leaks;
	struct leak_scan leaks; ///< As far as its header says.
	/// NULL unless holders are wanted. It needs only the `modules` that the placements name.
	struct profile *code;
	struct site_frames site_frames;
	/// With `code`: the classes of leaks come from the graph of objects, and so only with the holders.
	/// That suits Python, whose pools and lists of objects would keep everything reachable.
	bool leaks_follow_objects;
	bool skips_holders; ///< `code` is only for that, so `holders` gets nothing but notes.
	bool is_growing; ///< The process may soon need more memory, so the scan leaves it more.

	/// Why there is no result, to follow "because"; NULL if there is one.
	const char *failure;
	unsigned unread_places; ///< Bits of `enum unread_place`.
	uint64_t read_ns; ///< How long scan_read() took. A caller may add what else kept the process waiting.
	struct profile *holders; ///< See holders_summarize().

	// Private.
	struct sparse_copy *copy;
};

/// Optional, and before the stop: reads what scan_read() needs of the files of `code` and `placements`.
void scan_prepare(const struct scan *scan, struct module_cache *cache);
/// Reads the process's memory. `cache` may be NULL unless holders are wanted.
void scan_read(struct scan *scan, struct module_cache *cache);
/// Fills in `leaks`, if they are wanted.
void scan_conclude_leaks(struct scan *scan);
/// Fills in `holders`, if they are wanted. It comes last, and may use another cache.
void scan_conclude_holders(struct scan *scan, struct module_cache *cache);
void drop_scan(struct scan *scan);
