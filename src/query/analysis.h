/// A loaded profile with its named stacks and indexes. Make one for each profile, and then any number of
/// queries on it.
#pragma once

#include "query/stacks.h"

/// Read-only once made, so any number of threads may share it.
struct analysis {
	struct profile *profile;
	struct stacks *stacks;
	struct suppressions *suppressions; ///< NULL without --leaks or rules.
	uint32_t *first_cells; ///< Private. NULL without cells.
	uint32_t *first_own_peaks; ///< Each site's first row of `own_peaks`, then their count. NULL without
				   ///< any.
	uint32_t *first_site_rss; ///< Each site's first row of `site_rss_rows`, then their count. NULL
				  ///< without any.
};

/// Takes over `profile`, which must not change afterwards. `options` may be NULL.
struct analysis *analysis_new(struct profile *profile, const struct stack_options *options);
void analysis_free(struct analysis *analysis);
DEFINE_DROP(analysis)

struct cell_span {
	const struct cell *first, *end;
};

static inline struct cell_span analysis_cells(const struct analysis *analysis, uint32_t site)
{
	const uint32_t *first = analysis->first_cells;
	if (!first)
		return (struct cell_span){ 0 };
	const struct cell *cells = analysis->profile->cells.items;
	return (struct cell_span){ cells + first[site], cells + first[site + 1] };
}

/// Whether the cells were loaded, and account for every allocation. A cut-off file may lack some.
bool analysis_has_history(const struct analysis *analysis);
