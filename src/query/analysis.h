/// A loaded profile with its named stacks and indexes. Make one for each profile, and then any number of
/// queries on it.
#pragma once

#include "query/live_index.h"
#include "query/stacks.h"

/// Read-only once made, so any number of threads may share it, unless its profile is packed.
struct analysis {
	struct profile *profile;
	struct stacks *stacks;
	struct suppressions *suppressions; ///< NULL without --leaks or rules.
	uint32_t *first_rows[PACKED_TABLE_COUNT]; ///< Private. By site, for the tables that are not packed.
	struct live_index *live_index; ///< NULL unless there are many moments.
	uint32_t *first_own_peaks; ///< Each site's first row of `own_peaks`, then their count. NULL without
				   ///< any.
};

/// Takes over `profile`, which must not change afterwards. `options` may be NULL.
struct analysis *analysis_new(struct profile *profile, const struct stack_options *options);
void analysis_free(struct analysis *analysis);
DEFINE_DROP(analysis)

struct cell_span {
	const struct cell *first, *end;
};

struct bin_span {
	const struct histogram_bin *first, *end;
};

struct site_rss_span {
	const struct site_rss *first, *end;
};

/// These give a site's rows of a table. If the profile is packed, they last until the next call for that
/// table.
struct cell_span analysis_cells(const struct analysis *analysis, uint32_t site);
struct bin_span analysis_bins(const struct analysis *analysis, uint32_t site);
struct site_rss_span analysis_site_rss(const struct analysis *analysis, uint32_t site);

/// Declares `row` as a pointer to each `struct site_rss` in turn.
#define SITE_RSS_EACH(row, analysis) \
	for (uint32_t site_ = 0; site_ < (analysis)->profile->sites.count; site_++) \
		for (struct site_rss_span rows_ = analysis_site_rss(analysis, site_); \
		     rows_.first != rows_.end; rows_.first = rows_.end) \
			for (const struct site_rss *row = rows_.first; row != rows_.end; row++)

static inline bool profile_has_cells(const struct profile *profile)
{
	return profile->cells.count || profile->packed[PACKED_CELLS];
}

/// Whether the cells were loaded, and account for every allocation. A cut-off file may lack some.
bool analysis_has_history(const struct analysis *analysis);
