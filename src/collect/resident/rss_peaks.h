/// Enters what a census found in the profile: peaks, the chart, and processes that nobody had heard of.
#pragma once

#include "collect/resident/page_scan.h"
#include "measure/cgroup.h"

/// `measured_bytes` is the highest total of any census with layouts.
void rss_peaks_enter(const struct page_scan *scan, uint64_t measured_bytes);
/// At the end of the run: the limits, whom the OOM killer has ended, and what is in doubt.
void rss_peaks_enter_end(struct profile *profile, const struct cgroup *cgroup);
