/// Whether the process tree's resident size has been rising or level over the samples so far. A zeroed one
/// has seen none.
#pragma once

#include "profile/profile.h"

struct rss_trend {
	uint64_t last_bytes, highest_bytes;
	uint64_t level_bytes, level_since_ns; ///< There has been no growth from that size since that time.
	uint64_t rising_until_us; ///< A process that vanishes before then may have taken the peak with it.
};

/// Changes of less than `margin_bytes` do not count as a rise or a fall.
void rss_trend_add(struct rss_trend *trend, uint64_t bytes, uint64_t margin_bytes, uint64_t now_ns,
		   uint64_t next_sample_us);
/// For a process that has died unmeasured. Makes a note if the peak may have been missed.
void rss_trend_note_sudden_end(const struct rss_trend *trend, struct profile *profile, uint32_t row,
			       uint64_t now_us);
