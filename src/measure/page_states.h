/// Reads the state of every page of a process. It waits for /proc, so it is for a worker.
#pragma once

#include "base/proc.h"
#include "profile/profile.h"

struct page_states {
	struct proc_areas areas; ///< Without heaptally's own.
	ARRAY(struct page_span) spans; ///< Their `area` is an index of `areas`.
	bool are_contents_denied; ///< Then pages of zeroes count as written.
};

/// False if the process has gone, or may not be looked at. Either way `*out` is to be dropped.
bool page_states_read(int32_t pid, struct page_states *out);
void drop_page_states(struct page_states *states);
