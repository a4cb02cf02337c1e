/// The metric `own_peak`: what each site held when the selected context, process or stretch of time was at
/// its own peak, which need not be the peak of the whole run.
#pragma once

#include "query/query.h"

extern const struct metric metric_own_peak;

/// Decides whose peak the metric means, once the query has its window and its sites.
void own_peak_choose(struct query *query, const struct selection *selection);
/// "the process's own peak", or the like. The caller frees it.
char *own_peak_describe(const struct query *query);
/// The peak of each context with those inside it, by row; NULL if the profile lacks them. The caller frees
/// it.
uint64_t *own_peaks_of_contexts(const struct profile *profile);
