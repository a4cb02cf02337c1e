/// Computes live and resident bytes over time, for graphs.
#pragma once

#include "query/groups.h"

/// What was live at each of the profile's moments, of the blocks allocated since the window's start.
/// It needs PART_CELLS, and is rough at ticks if any site is SITE_COARSE.
struct series {
	/// The rows of the grouping that reach the highest figures, highest first.
	ARRAY(uint32_t) rows;
	size_t moment_count;
	/// One line of `moment_count` figures for each of `rows`, and a last one for all the rest.
	uint64_t *bytes;
};

struct series *series_new(const struct query *query, enum grouping grouping, size_t limit);
void series_free(struct series *series);
DEFINE_DROP(series)

static inline const uint64_t *series_line(const struct series *series, size_t index)
{
	return series->bytes + index * series->moment_count;
}

/// The most that was held in each of a number of equal stretches of the run.
struct timeline {
	size_t count;
	uint64_t start_time, end_time;
	uint64_t *live_bytes;
	uint64_t *resident_bytes; ///< NULL if that is unknown for the selection.
	uint64_t most_live_bytes, most_resident_bytes;
	/// The selection is not the whole heap, so only the moments are known, and no spike between them.
	bool from_moments;
};

/// Covers the query's window, or the whole run if that starts at the start. NULL if the profile cannot
/// tell: anything but the whole heap needs PART_CELLS.
struct timeline *timeline_new(const struct query *query, size_t count);
void timeline_free(struct timeline *timeline);
DEFINE_DROP(timeline)

/// The stretch in which `time` lies, or the nearest.
size_t timeline_stretch(const struct timeline *timeline, uint64_t time);
