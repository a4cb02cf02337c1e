/// One process's part of a profile, for tools that write a file for each.
#pragma once

#include "query/query.h"

/// What to say with the figures of a portion whose `is_exact` is false.
#define PORTION_CAVEAT "The peak's total is exact; how it divides among stacks is estimated."

struct portion {
	struct query *query;
	bool is_exact;
	/// What `query` reads: its own sites and resources, and the other tables of the analysis. May be
	/// NULL.
	struct profile *profile;
};

/// Selects the process in `row`, or with 0 all. In the query, `at_peak` of the sites and the resource's
/// `peak_time` tell of the process's own peak.
MUST_USE struct error *portion_take(const struct analysis *analysis, uint32_t row, struct portion *out);

void drop_portion(struct portion *portion);

/// Whether the row is one process that an agent ran in.
static inline bool process_has_portion(const struct process *process)
{
	return process->recorded && !process->merged_count;
}
