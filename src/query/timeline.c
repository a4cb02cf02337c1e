/// Computes live and resident bytes over time.
#include "query/timeline.h"

#include "base/memory.h"
#include "query/heaviest.h"

#include <string.h>

/// Adds a site's allocations and releases to `changes`, which has a figure for each moment.
static void add_changes(const struct query *query, uint32_t site, uint64_t *changes)
{
	size_t end = query->profile->moments.count - 1;
	struct cell_span cells = analysis_cells(query->analysis, site);
	for (const struct cell *cell = cells.first; cell != cells.end; cell++) {
		if (cell->born < query->window.from.moment || cell->born >= end || cell->died < cell->born)
			continue;
		changes[cell->born + 1] += cell->bytes;
		if (cell->died == end)
			continue;
		changes[cell->died + 1] -= cell->bytes;
		if (cell->fate == FATE_UNFREED)
			changes[end] += cell->bytes;
	}
}

/// Turns changes into levels, and returns the highest.
static uint64_t accumulate(uint64_t *line, size_t count)
{
	uint64_t highest = 0;
	for (size_t i = 1; i < count; i++) {
		line[i] += line[i - 1];
		highest = GREATER(highest, line[i]);
	}
	return highest;
}

/// Works through one row at a time, since there may be too many to hold a line for each.
static void choose_rows(const struct query *query, enum grouping grouping, size_t limit,
			struct series *series)
{
	size_t row_count = group_count(query, grouping);
	SCOPED(memory) uint32_t *first = NEW_ARRAY(uint32_t, row_count);
	SCOPED(memory) uint32_t *next = NEW_ARRAY(uint32_t, query->profile->sites.count);
	ARRAY_EACH(site, &query->sites) {
		uint32_t row = group_of(query, grouping, *site);
		next[*site] = first[row];
		first[row] = *site;
	}
	SCOPED(memory) uint64_t *line = NEW_ARRAY(uint64_t, series->moment_count);
	SCOPED(array) struct weighted_rows rows = { 0 };
	for (uint32_t row = 0; row < row_count; row++) {
		if (!first[row])
			continue;
		memset(line, 0, series->moment_count * sizeof *line);
		uint64_t at_peak = 0; // Which may be a spike between two moments.
		for (uint32_t site = first[row]; site; site = next[site]) {
			add_changes(query, site, line);
			at_peak += query->window.from.moment
					   ? 0
					   : query->profile->sites.items[site].at_peak.bytes;
		}
		uint64_t highest = accumulate(line, series->moment_count);
		highest = GREATER(highest, at_peak);
		if (highest)
			array_add(&rows, { highest, row });
	}
	keep_heaviest(&rows, limit);
	ARRAY_EACH(row, &rows)
		array_add(&series->rows, row->row);
}

struct series *series_new(const struct query *query, enum grouping grouping, size_t limit)
{
	struct series *series = NEW(struct series);
	size_t width = series->moment_count = query->profile->moments.count;
	if (limit)
		choose_rows(query, grouping, limit, series);

	size_t rest = series->rows.count;
	SCOPED(map) struct map lines = { 0 };
	for (uint32_t i = 0; i < rest; i++)
		map_put(&lines, series->rows.items[i], i + 1);
	series->bytes = NEW_ARRAY(uint64_t, (rest + 1) * width);
	ARRAY_EACH(site, &query->sites) {
		uint32_t line = map_get(&lines, group_of(query, grouping, *site));
		add_changes(query, *site, series->bytes + (line ? line - 1 : rest) * width);
	}
	for (size_t i = 0; i <= rest; i++)
		accumulate(series->bytes + i * width, width);
	return series;
}

void series_free(struct series *series)
{
	if (!series)
		return;
	array_free(&series->rows);
	free(series->bytes);
	free(series);
}

size_t timeline_stretch(const struct timeline *timeline, uint64_t time)
{
	if (time <= timeline->start_time)
		return 0;
	if (time >= timeline->end_time)
		return timeline->count - 1;
	return (size_t)((__uint128_t)(time - timeline->start_time) * timeline->count /
			(timeline->end_time - timeline->start_time));
}

/// Raises `line` to `bytes` from one time until just before another.
static void hold(const struct timeline *timeline, uint64_t *line, uint64_t from, uint64_t until,
		 uint64_t bytes)
{
	uint64_t last = until > from ? until - 1 : from;
	if (last < timeline->start_time || from > timeline->end_time)
		return;
	for (size_t i = timeline_stretch(timeline, from); i <= timeline_stretch(timeline, last); i++)
		line[i] = GREATER(line[i], bytes);
}

static void fill_from_samples(struct timeline *timeline, const struct profile *profile)
{
	timeline->resident_bytes = NEW_ARRAY(uint64_t, timeline->count);
	uint64_t resident_bytes = 0;
	for (size_t i = 0; i < profile->samples.count; i++) {
		const struct sample *sample = &profile->samples.items[i];
		uint64_t until = i + 1 < profile->samples.count ? sample[1].time : timeline->end_time;
		resident_bytes = sample->pss_bytes ? sample->pss_bytes : resident_bytes;
		hold(timeline, timeline->live_bytes, sample->time, until, sample->heap_bytes);
		hold(timeline, timeline->resident_bytes, sample->time, until, resident_bytes);
	}
	if (!resident_bytes)
		free(TAKE(timeline->resident_bytes));
}

static void fill_from_moments(struct timeline *timeline, const struct query *query)
{
	const struct profile *profile = query->profile;
	struct query all = query_with_window(query, window_whole(profile));
	SCOPED(series) struct series *series = series_new(&all, GROUP_ALL, 0);
	for (size_t i = 0; i + 1 < profile->moments.count; i++)
		hold(timeline, timeline->live_bytes, profile->moments.items[i].time,
		     profile->moments.items[i + 1].time, series->bytes[i]);

	all.metric = &metric_peak;
	uint64_t peak_time = profile->resources.items[query->resource].peak_time;
	hold(timeline, timeline->live_bytes, peak_time, peak_time, query_total(&all).amount.bytes);
}

struct timeline *timeline_new(const struct query *query, size_t count)
{
	const struct profile *profile = query->profile;
	bool from_moments = query->filtered || query->resource != RESOURCE_HEAP;
	if (!count || (from_moments ? !analysis_has_history(query->analysis) : !profile->samples.count))
		return NULL;

	size_t first = query->window.from.moment;
	size_t last = first ? query->window.to.moment : profile->moments.count - 1;
	struct timeline *timeline = NEW(struct timeline);
	*timeline = (struct timeline){ .count = count,
				       .start_time = profile->moments.items[first].time,
				       .end_time = profile->moments.items[last].time,
				       .live_bytes = NEW_ARRAY(uint64_t, count),
				       .from_moments = from_moments };
	if (from_moments)
		fill_from_moments(timeline, query);
	else
		fill_from_samples(timeline, profile);
	for (size_t i = 0; i < count; i++) {
		timeline->most_live_bytes = GREATER(timeline->most_live_bytes, timeline->live_bytes[i]);
		if (timeline->resident_bytes)
			timeline->most_resident_bytes =
				GREATER(timeline->most_resident_bytes, timeline->resident_bytes[i]);
	}
	return timeline;
}

void timeline_free(struct timeline *timeline)
{
	if (!timeline)
		return;
	free(timeline->live_bytes);
	free(timeline->resident_bytes);
	free(timeline);
}
