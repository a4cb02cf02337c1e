/// Turns each site's cells into the steps by which its live amount rises and falls.
#include "query/live_index.h"

#include "base/memory.h"
#include "query/analysis.h"

enum {
	MIN_MOMENTS = 256,
	MIN_CELLS = 32,
};

/// From this moment until the next step, so much is live.
struct step {
	uint32_t moment;
	struct amount live;
};

struct live_index {
	uint32_t *first_steps; ///< By site, and then their count.
	ARRAY(struct step) steps;
};

static int compare_steps(const void *left, const void *right)
{
	return COMPARE(((const struct step *)left)->moment, ((const struct step *)right)->moment);
}

static void add_steps(struct live_index *index, const struct cell *cell, const struct cell *end)
{
	size_t first = index->steps.count, kept = first;
	for (; cell < end; cell++) {
		if (cell->died <= cell->born)
			continue;
		array_add(&index->steps, { cell->born + 1U, { cell->count, cell->bytes } });
		array_add(&index->steps, { cell->died + 1U, { -cell->count, -cell->bytes } });
	}
	if (index->steps.count == first)
		array_extend(&index->steps, 1);
	struct step *steps = index->steps.items;
	qsort(steps + first, index->steps.count - first, sizeof *steps, compare_steps);
	for (size_t i = first + 1; i < index->steps.count; i++) {
		struct step next = steps[i];
		amount_add(&next.live, steps[kept].live);
		kept += next.moment != steps[kept].moment;
		steps[kept] = next;
	}
	index->steps.count = kept + 1;
}

struct live_index *live_index_new(const struct analysis *analysis)
{
	const struct profile *profile = analysis->profile;
	if (profile->moments.count < MIN_MOMENTS || !profile_has_cells(profile))
		return NULL;
	struct live_index *index = NEW(struct live_index);
	index->first_steps = NEW_ARRAY(uint32_t, profile->sites.count + 1);
	for (uint32_t site = 0; site < profile->sites.count; site++) {
		struct cell_span cells = analysis_cells(analysis, site);
		if (cells.end - cells.first >= MIN_CELLS)
			add_steps(index, cells.first, cells.end);
		index->first_steps[site + 1] = (uint32_t)index->steps.count;
	}
	return index;
}

void live_index_free(struct live_index *index)
{
	if (!index)
		return;
	free(index->first_steps);
	array_free(&index->steps);
	free(index);
}

bool live_index_find(const struct live_index *index, uint32_t site, uint32_t moment, struct amount *out)
{
	if (!index || index->first_steps[site] == index->first_steps[site + 1])
		return false;
	*out = (struct amount){ 0 };
	for (uint32_t low = index->first_steps[site], high = index->first_steps[site + 1]; low < high;) {
		uint32_t middle = low + (high - low) / 2;
		if (index->steps.items[middle].moment > moment) {
			high = middle;
		} else {
			*out = index->steps.items[middle].live;
			low = middle + 1;
		}
	}
	return true;
}
