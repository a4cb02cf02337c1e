/// Writes the timelines and the scatter plots of a MALT profile.
#include "base/memory.h"
#include "query/timeline.h"
#include "views/export/malt/parts.h"

#include <math.h>

enum {
	MAX_POINTS = 4096,
	MAX_FIELDS = 7,
	AXIS_CELLS = 64,
};

/// The columns as MALT's readers take them, which is not how it names them.
enum {
	REQUESTED,
	RESIDENT,
	VIRTUAL,
	INTERNAL,
	BLOCKS
};
enum {
	SYSTEM_FREE,
	SYSTEM_SWAP
};
enum {
	ALLOC_COUNT,
	ALLOC_BYTES,
	FREE_COUNT,
	FREE_BYTES
};

struct point {
	uint64_t values[MAX_FIELDS];
};

struct chart {
	size_t count;
	struct point *memory, *system, *bandwidth;
};

static size_t point_at(const struct profile *profile, const struct chart *chart, uint64_t time)
{
	return LESSER(saturate_u64(share_of(time, profile->run.end_time) * (double)chart->count),
		      chart->count - 1);
}

static uint64_t slot_time(const struct profile *profile, uint32_t slot)
{
	return profile->moments.items[LESSER(slot, profile->moments.count - 1)].time;
}

static void add_traffic(const struct malt_writer *writer, const struct chart *chart)
{
	const struct profile *profile = writer->profile;
	ARRAY_EACH(cell, &profile->cells) {
		if (!writer->selected[cell->site])
			continue;
		uint64_t *birth =
			chart->bandwidth[point_at(profile, chart, slot_time(profile, cell->born))].values;
		birth[ALLOC_COUNT] += cell->count;
		birth[ALLOC_BYTES] += cell->bytes;
		if (cell->fate >= FATE_UNFREED)
			continue;
		uint64_t *death =
			chart->bandwidth[point_at(profile, chart, slot_time(profile, cell->died))].values;
		death[FREE_COUNT] += cell->count;
		death[FREE_BYTES] += cell->bytes;
	}
	uint64_t blocks = 0;
	for (size_t i = 0; i < chart->count; i++) {
		blocks += chart->bandwidth[i].values[ALLOC_COUNT] - chart->bandwidth[i].values[FREE_COUNT];
		chart->memory[i].values[BLOCKS] = blocks;
	}
}

static void lift(uint64_t *value, uint64_t least)
{
	*value = GREATER(*value, least);
}

static void add_readings(const struct malt_writer *writer, const struct chart *chart)
{
	const struct profile *profile = writer->profile;
	ARRAY_EACH(sample, &profile->samples) {
		size_t at = point_at(profile, chart, sample->time);
		lift(&chart->system[at].values[SYSTEM_FREE], sample->available_bytes);
		lift(&chart->system[at].values[SYSTEM_SWAP], sample->swap_bytes);
		if (writer->heap->filtered)
			continue;
		lift(&chart->memory[at].values[RESIDENT], sample->rss_bytes);
		lift(&chart->memory[at].values[VIRTUAL], sample->virtual_bytes);
	}
	for (size_t i = 1; i < chart->count; i++) {
		if (chart->system[i].values[SYSTEM_FREE])
			continue;
		chart->system[i] = chart->system[i - 1];
		lift(&chart->memory[i].values[RESIDENT], chart->memory[i - 1].values[RESIDENT]);
		lift(&chart->memory[i].values[VIRTUAL], chart->memory[i - 1].values[VIRTUAL]);
	}
}

static void add_heap(const struct malt_writer *writer, const struct chart *chart)
{
	const struct profile *profile = writer->profile;
	SCOPED(timeline) struct timeline *timeline = timeline_new(writer->heap, chart->count);
	for (size_t i = 0; timeline && i < LESSER(timeline->count, chart->count); i++)
		chart->memory[i].values[REQUESTED] = timeline->live_bytes[i];

	struct query peak = query_with_metric(writer->heap, &metric_peak);
	struct amount most = query_total(&peak).amount;
	uint64_t peak_time = profile->resources.items[peak.resource].peak_time;
	uint64_t *then = chart->memory[point_at(profile, chart, peak_time)].values;
	lift(&then[REQUESTED], most.bytes);
	lift(&then[BLOCKS], most.count);
	if (writer->options->process)
		lift(&then[RESIDENT], profile->processes.items[writer->options->process].resident_peak_bytes);
}

/// `fields` ends with NULL.
static void put_series(struct malt_writer *writer, const char *key, const char *const *fields,
		       const struct point *points, size_t count)
{
	struct json_writer *json = &writer->json;
	json_begin_object(json, key);
	json_put_count(json, "start", 0);
	json_begin_list(json, "fields");
	size_t width = 0;
	for (; fields[width]; width++)
		json_put_text(json, NULL, fields[width]);
	json_end_list(json);
	json_put_count(json, "perPoints", GREATER(writer->profile->run.duration_ns / GREATER(count, 1), 1));
	struct point peak = { 0 };
	json_begin_list(json, "values");
	for (size_t i = 0; i < count; i++) {
		json_put_counts(json, NULL, points[i].values, width);
		for (size_t field = 0; field < width; field++)
			lift(&peak.values[field], points[i].values[field]);
	}
	json_end_list(json);
	json_put_counts(json, "peak", peak.values, width);
	json_begin_list(json, "callsite");
	for (size_t i = 0; i < count; i++)
		json_put_text(json, NULL, "0x0");
	json_end_list(json);
	json_end_object(json);
}

static void put_timelines(struct malt_writer *writer, size_t count)
{
	SCOPED(memory) struct point *points = NEW_ARRAY(struct point, 4 * count);
	struct chart chart = { count, points, points + count, points + 2 * count };
	if (count) {
		add_traffic(writer, &chart);
		add_readings(writer, &chart);
		add_heap(writer, &chart);
	}
	json_begin_object(&writer->json, "timeline");
	put_series(writer, "memoryTimeline",
		   (const char *[]){ "requestedMem", "physicalMem", "virtualMem", "internalMem", "segments",
				     writer->is_newer ? "requestedGpuMem" : NULL, "gpuSegments", NULL },
		   chart.memory, count);
	put_series(writer, "systemTimeline",
		   (const char *[]){ "freeMemory", "cachedMemory", "swapMemory", NULL }, chart.system, count);
	static const char *const traffic[] = { "allocMem", "allocCount", "freeMem", "freeCount", NULL };
	put_series(writer, "memoryBandwidth", traffic, chart.bandwidth, count);
	if (writer->is_newer)
		put_series(writer, "memoryGpuBandwidth", traffic, points + 3 * count, count);
	json_end_object(&writer->json);
}

struct dot {
	uint64_t x, y, count;
};

struct dot_list {
	struct dot *items;
	size_t count, capacity;
};

struct axis {
	uint64_t max;
	bool is_log;
};

static void axis_cover(struct axis *axis, uint64_t value)
{
	while (axis->max <= value && axis->max < UINT64_C(1) << 62)
		axis->max *= 2;
}

static size_t axis_cell(struct axis axis, uint64_t value)
{
	double share = axis.is_log ? log((double)GREATER(value, 1)) / log((double)axis.max)
				   : share_of(value, axis.max);
	return LESSER(saturate_u64(share * AXIS_CELLS), AXIS_CELLS - 1);
}

static uint64_t axis_edge(struct axis axis, size_t cell)
{
	return axis.is_log ? saturate_u64(pow((double)axis.max, (double)cell / AXIS_CELLS))
			   : axis.max / AXIS_CELLS * cell;
}

static void put_axis(struct json_writer *json, const char *key, struct axis axis)
{
	json_begin_object(json, key);
	json_put_count(json, "max", axis.max);
	json_put_count(json, "size", AXIS_CELLS);
	json_put_bool(json, "log", axis.is_log);
	json_end_object(json);
}

static void put_scatter(struct json_writer *json, const char *key, const struct dot_list *dots, bool x_is_log)
{
	struct axis x = { AXIS_CELLS, x_is_log }, y = { AXIS_CELLS, true };
	ARRAY_EACH(dot, dots) {
		axis_cover(&x, dot->x);
		axis_cover(&y, dot->y);
	}
	uint64_t counts[AXIS_CELLS * AXIS_CELLS] = { 0 };
	ARRAY_EACH(dot, dots)
		counts[axis_cell(x, dot->x) * AXIS_CELLS + axis_cell(y, dot->y)] += dot->count;
	json_begin_object(json, key);
	json_begin_object(json, "infos");
	put_axis(json, "xAxis", x);
	put_axis(json, "yAxis", y);
	json_end_object(json);
	json_begin_list(json, "points");
	for (size_t i = 0; i < LENGTH(counts); i++) {
		if (!counts[i])
			continue;
		json_begin_object(json, NULL);
		json_put_count(json, "x", axis_edge(x, i / AXIS_CELLS));
		json_put_count(json, "y", axis_edge(y, i % AXIS_CELLS));
		json_put_count(json, "v", counts[i]);
		json_end_object(json);
	}
	json_end_list(json);
	json_end_object(json);
}

void malt_write_charts(struct malt_writer *writer)
{
	const struct profile *profile = writer->profile;
	const struct malt_config *config = &writer->options->config;
	bool enabled = malt_flag(config, MALT_TIME);
	put_timelines(writer, enabled ? LESSER(malt_number(config, MALT_POINTS), MAX_POINTS) : 0);

	SCOPED(array) struct dot_list births = { 0 }, lives = { 0 };
	ARRAY_EACH(cell, &profile->cells) {
		double share = share_of(slot_time(profile, cell->born), profile->run.end_time);
		if (enabled && writer->selected[cell->site])
			array_add(&births,
				  { saturate_u64(share * (double)profile->run.duration_ns),
				    mean_bytes((struct amount){ cell->count, cell->bytes }), cell->count });
	}
	ARRAY_EACH(bin, &profile->histogram)
		if (enabled && writer->selected[bin->site] && bin->lifetime_class != LIFETIME_UNFREED)
			array_add(&lives,
				  { mean_bytes(bin->amount), bin_lifetime_ns(bin), bin->amount.count });
	json_begin_object(&writer->json, "scatter");
	put_scatter(&writer->json, "sizeOverTime", &births, false);
	put_scatter(&writer->json, "lifetimeOverSize", &lives, true);
	json_end_object(&writer->json);
}
