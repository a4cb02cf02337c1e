/// Prepares a loaded profile for queries, with its named stacks and indexes.
#include "query/analysis.h"

#include "base/memory.h"
#include "profile/redact.h"
#include "query/suppressions.h"
#include "query/window.h"

/// For a table that is sorted by site and whose rows start with it, the first row of each site.
static uint32_t *index_by_site(const struct profile *profile, const void *rows, size_t count,
			       size_t row_bytes)
{
	if (!count)
		return NULL;
	uint32_t *first = NEW_ARRAY(uint32_t, profile->sites.count + 1);
	uint32_t row = 0;
	for (size_t site = 0; site <= profile->sites.count; site++) {
		while (row < count && *(const uint32_t *)((const char *)rows + row * row_bytes) < site)
			row++;
		first[site] = row;
	}
	return first;
}

_Static_assert(offsetof(struct cell, site) == 0 && offsetof(struct own_peak, site) == 0 &&
		       offsetof(struct site_rss, site) == 0 && offsetof(struct histogram_bin, site) == 0,
	       "see above");

static const size_t row_sizes[PACKED_TABLE_COUNT] = { [PACKED_CELLS] = sizeof(struct cell),
						      [PACKED_HISTOGRAM] = sizeof(struct histogram_bin),
						      [PACKED_SITE_RSS] = sizeof(struct site_rss) };

static inline struct any_array plain_rows(const struct profile *profile, enum packed_table which)
{
	return which == PACKED_CELLS       ? *(const struct any_array *)&profile->cells
	       : which == PACKED_HISTOGRAM ? *(const struct any_array *)&profile->histogram
					   : *(const struct any_array *)&profile->site_rss_rows;
}

struct row_span {
	const void *first, *end;
};

static inline struct row_span rows_of(const struct analysis *analysis, enum packed_table which, uint32_t site)
{
	const struct profile *profile = analysis->profile;
	const uint32_t *first = analysis->first_rows[which];
	if (first) {
		const char *rows = plain_rows(profile, which).items;
		return (struct row_span){ rows + first[site] * row_sizes[which],
					  rows + first[site + 1] * row_sizes[which] };
	}
	struct any_array rows = profile->packed[which] ? packed_rows_of(profile->packed[which], site)
						       : (struct any_array){ 0 };
	return rows.count ? (struct row_span){ rows.items, rows.items + rows.count * row_sizes[which] }
			  : (struct row_span){ 0 };
}

struct cell_span analysis_cells(const struct analysis *analysis, uint32_t site)
{
	struct row_span rows = rows_of(analysis, PACKED_CELLS, site);
	return (struct cell_span){ rows.first, rows.end };
}

struct bin_span analysis_bins(const struct analysis *analysis, uint32_t site)
{
	struct row_span rows = rows_of(analysis, PACKED_HISTOGRAM, site);
	return (struct bin_span){ rows.first, rows.end };
}

struct site_rss_span analysis_site_rss(const struct analysis *analysis, uint32_t site)
{
	struct row_span rows = rows_of(analysis, PACKED_SITE_RSS, site);
	return (struct site_rss_span){ rows.first, rows.end };
}

struct analysis *analysis_new(struct profile *profile, const struct stack_options *options)
{
	// A loaded profile always has both, but one that was built in memory may not.
	if (profile->moments.count < 2) {
		profile->moments.count = 0;
		array_add(&profile->moments, { .kind = MOMENT_START });
		array_add(&profile->moments, { .time = profile->run.end_time, .kind = MOMENT_END });
	}
	if (options && options->redact)
		profile_redact(profile);
	moments_number_names(profile);
	struct analysis *analysis = NEW(struct analysis);
	analysis->profile = profile;
	analysis->stacks = stacks_new(profile, options);
	analysis->suppressions = suppressions_new(analysis->stacks);
	for (enum packed_table which = 0; which < PACKED_TABLE_COUNT; which++) {
		struct any_array rows = plain_rows(profile, which);
		analysis->first_rows[which] =
			index_by_site(profile, rows.items, rows.count, row_sizes[which]);
	}
	analysis->live_index = live_index_new(analysis);
	analysis->first_own_peaks = index_by_site(profile, profile->own_peaks.items, profile->own_peaks.count,
						  sizeof(struct own_peak));
	return analysis;
}

void analysis_free(struct analysis *analysis)
{
	if (!analysis)
		return;
	suppressions_free(analysis->suppressions);
	stacks_free(analysis->stacks);
	profile_free(analysis->profile);
	for (size_t i = 0; i < PACKED_TABLE_COUNT; i++)
		free(analysis->first_rows[i]);
	live_index_free(analysis->live_index);
	free(analysis->first_own_peaks);
	free(analysis);
}

bool analysis_has_history(const struct analysis *analysis)
{
	const struct profile *profile = analysis->profile;
	if (profile->resources.items[RESOURCE_HEAP].missing & MISSING_HISTORY)
		return false;
	if (profile_has_cells(profile) && !profile->damage)
		return true;
	for (uint32_t site = 1; site < profile->sites.count; site++) {
		uint64_t count = 0;
		struct cell_span cells = analysis_cells(analysis, site);
		for (const struct cell *cell = cells.first; cell != cells.end; cell++)
			count += cell->count;
		if (count < profile->sites.items[site].allocated.count)
			return false;
	}
	return true;
}
