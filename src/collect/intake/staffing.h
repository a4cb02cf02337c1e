/// Decides how many threads enter events. One is the cheapest, so more are tried only while it cannot
/// keep up, and are kept only if they prove faster on this machine and this program.
#pragma once

#include "collect/intake/batch.h"

/// A zeroed one starts with one thread.
struct staffing {
	uint64_t event_count, spent_ns; ///< Of the stretch that is being timed.
	double alone_ns, shared_ns; ///< Per event, when last timed.
	uint32_t stretch_count;
};

/// For each round in which the collector was behind. The batch must be empty.
void staffing_observe(struct staffing *staffing, struct batch *batch, uint64_t event_count,
		      uint64_t spent_ns);
