/// Follows what counts against a job's memory limit besides its resident pages: the files in RAM that it has
/// filled, and the rest of its cgroup.
#pragma once

#include "collect/resident/page_scan.h"

/// For the main thread.
struct footprint_tracker {
	/// The files of the latest search and of the peak, and the keys of the former.
	ARRAY(struct ram_file) latest, at_peak;
	ARRAY(uint64_t) keys;
	uint64_t highest_possible_bytes; ///< With what could not be traced.
	unsigned warning_count; ///< How many of the levels near the cgroup's limit have been passed.
};

/// Enters the scan's readings in the profile. True if the cgroup has come a step nearer to its limit.
bool footprint_enter(struct footprint_tracker *tracker, const struct page_scan *scan);
void footprint_renumber(struct footprint_tracker *tracker, const uint32_t *new_sites);
void footprint_save(const struct footprint_tracker *tracker, struct profile *profile);
void drop_footprint_tracker(struct footprint_tracker *tracker);
