/// Enters the result of a page scan in the profile: resident peaks, the chart over time, and newly found
/// processes.
#pragma once

#include "collect/resident/page_scan.h"
#include "measure/cgroup.h"

/// `measured_bytes` is the highest total of any sample whose pages were read.
void rss_peaks_enter(const struct page_scan *scan, uint64_t measured_bytes);
/// At the end of the run: the limits, whom the OOM killer has ended, and what is in doubt.
void rss_peaks_enter_end(struct profile *profile, const struct cgroup *cgroup);

/// For a profile that has its ledgers. If those of the peak cover it, gives the peak their time, and
/// otherwise adds a note. `early_freed_bytes` were freed between the reading of their pages and of their
/// blocks.
void rss_peaks_check_ledger(struct profile *profile, uint64_t early_freed_bytes);
