/// Prepares a loaded profile for queries, with its named stacks and indexes.
#include "query/analysis.h"

#include "base/memory.h"
#include "profile/redact.h"
#include "query/suppressions.h"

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
		       offsetof(struct site_rss, site) == 0,
	       "see above");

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
	struct analysis *analysis = NEW(struct analysis);
	analysis->profile = profile;
	analysis->stacks = stacks_new(profile, options);
	analysis->suppressions = suppressions_new(analysis->stacks);
	analysis->first_cells =
		index_by_site(profile, profile->cells.items, profile->cells.count, sizeof(struct cell));
	analysis->first_site_rss = index_by_site(profile, profile->site_rss_rows.items,
						 profile->site_rss_rows.count, sizeof(struct site_rss));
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
	free(analysis->first_cells);
	free(analysis->first_own_peaks);
	free(analysis->first_site_rss);
	free(analysis);
}

bool analysis_has_history(const struct analysis *analysis)
{
	const struct profile *profile = analysis->profile;
	if (profile->resources.items[RESOURCE_HEAP].missing & MISSING_HISTORY)
		return false;
	if (profile->cells.count && !profile->damage)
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
