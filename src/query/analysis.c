#include "query/analysis.h"

#include "base/memory.h"
#include "query/suppressions.h"

static uint32_t *index_cells(const struct profile *profile)
{
	uint32_t *first = NEW_ARRAY(uint32_t, profile->sites.count + 1);
	uint32_t cell = 0;
	for (size_t site = 0; site <= profile->sites.count; site++) {
		while (cell < profile->cells.count && profile->cells.items[cell].site < site)
			cell++;
		first[site] = cell;
	}
	return first;
}

struct analysis *analysis_new(struct profile *profile, const struct stack_options *options)
{
	// A loaded profile always has both, but one that was built in memory may not.
	if (profile->moments.count < 2) {
		profile->moments.count = 0;
		array_add(&profile->moments, { .kind = MOMENT_START });
		array_add(&profile->moments, { .time = profile->run.end_time, .kind = MOMENT_END });
	}
	struct analysis *analysis = NEW(struct analysis);
	analysis->profile = profile;
	analysis->stacks = stacks_new(profile, options);
	analysis->suppressions = suppressions_new(analysis->stacks);
	analysis->first_cells = profile->cells.count ? index_cells(profile) : NULL;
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
	free(analysis);
}

bool analysis_has_history(const struct analysis *analysis)
{
	const struct profile *profile = analysis->profile;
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
