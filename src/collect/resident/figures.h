/// Enters what a census found in the profile: peaks, the chart, and processes that nobody had heard of.
#pragma once

#include "collect/resident/cgroup.h"
#include "collect/resident/inspection.h"

/// `measured_bytes` is the highest total of any census with layouts.
void figures_enter(const struct inspection *inspection, uint64_t measured_bytes);
/// At the end of the run: the limits, whom the OOM killer has ended, and what is in doubt.
void figures_enter_end(struct profile *profile, const struct cgroup *cgroup);
