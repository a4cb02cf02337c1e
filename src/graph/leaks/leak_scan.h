/// Sorts the blocks of a stopped process into the classes of --leaks, and charges them to their roots.
#pragma once

#include "graph/leaks/leak_graph.h"
#include "graph/process/sweep.h"

/// A `holder` whose name is not yet a text of the profile.
struct found_holder {
	struct holder holder;
	char *name; ///< May be NULL.
};

/// Zeroed at first, but for the first two fields.
struct leak_scan {
	/// How many pointers in globals get holders of their own; the others get one for each module.
	size_t holder_budget;
	/// By site; NULL unless a runtime's objects are sampled. Its collector frees those, so none is lost.
	uint32_t *sample_bytes;

	bool has_too_many_pointers; ///< There is no result then.
	ARRAY(struct found_holder) holders;
	/// With the blocks' numbers for sites, indexes of `holders`, and no time. Not sorted.
	ARRAY(struct reachability) reaches;
	uint64_t live_bytes;

	// Private.
	const struct stopped_process *stopped;
	const struct block_index *index;
	struct leak_graph *graph;
	struct address_ranges constants;
	struct map shared_holders; ///< From a root range's kind and index to one more than its holder.
	struct map reach_rows;
};

/// Gives what the sweep is to call. `stopped` and the sealed `index` must last until the scan is concluded.
struct sweep_visitor leak_scan_begin(struct leak_scan *scan, const struct stopped_process *stopped,
				     const struct block_index *index);
/// After the sweep, fills in the result. It reads no memory of the process.
void leak_scan_conclude(struct leak_scan *scan);
/// Adds a block to the result. `owner` is as from leak_graph_class().
void leak_scan_count(struct leak_scan *scan, const struct graph_block *block, enum leak_class leak_class,
		     uint32_t owner);
void drop_leak_scan(struct leak_scan *scan);
