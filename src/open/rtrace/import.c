/// Opens an sp-rtrace trace as a profile.
#include "open/import.h"
#include "base/memory.h"
#include "open/format.h"
#include "open/rtrace/code.h"
#include "open/rtrace/live.h"
#include "open/rtrace/source.h"
#include "profile/validate.h"

#include <string.h>
#include <time.h>

enum {
	SLOT_COUNT = 64,
	SAMPLE_COUNT = 256,
	NS_PER_MS = 1000 * 1000,
};

struct block {
	uint64_t size, born_ms, serial;
	uint32_t site;
	uint16_t slot;
};

/// A site that has not changed since the latest peak holds its share of that peak.
struct site_state {
	struct amount live;
	uint64_t peak_number;
};

struct resource_state {
	uint16_t row;
	uint64_t live_bytes, peak_number, allocation_count;
};

struct importer {
	struct trace_reader *reader;
	const struct trace *trace;
	struct profile *profile;
	struct frame_index frames;
	bool has_names;
	struct live_set live;
	struct resource_state resources[TRACE_MAX_BITS];
	ARRAY(struct site_state) sites;
	struct map nodes, contexts, site_kinds, site_rows, cells, histogram;
	uint64_t time, now_ms, heap_bytes, calls, allocated_bytes;
	uint16_t slot, slot_count;
};

static void drop_importer(struct importer *importer)
{
	drop_frame_index(&importer->frames);
	drop_live_set(&importer->live);
	array_free(&importer->sites);
	struct map *maps[] = { &importer->nodes,     &importer->contexts, &importer->site_kinds,
			       &importer->site_rows, &importer->cells,    &importer->histogram };
	for (size_t i = 0; i < LENGTH(maps); i++)
		map_free(maps[i]);
}

/// The row that `key` stands for, which is added with these fields if it is new.
#define ROW_FOR(map, key, table, ...) \
	({ \
		uint32_t row_ = map_get(map, key); \
		if (!row_) \
			map_put(map, key, row_ = (uint32_t)array_add(table, __VA_ARGS__) + 1); \
		row_ - 1; \
	})

static void name_frame(struct importer *importer, uint32_t row, const char *description)
{
	struct profile *profile = importer->profile;
	SCOPED(frame_name) struct frame_name name = frame_name_parse(description);
	if (!name.function)
		return;
	importer->has_names = true;
	profile->frames.items[row].place =
		(uint32_t)array_add(&profile->places, { profile_intern(profile, name.function),
							profile_intern(profile, name.file), name.line });
}

static uint32_t node_of(struct importer *importer, const struct trace_event *event)
{
	struct profile *profile = importer->profile;
	const char *names = event->names;
	for (uint32_t i = 0; *names && i < event->frame_count; i++) {
		size_t old_count = profile->frames.count;
		uint32_t frame = frame_index_get(&importer->frames, event->frames[i]);
		SCOPED(memory) char *description = lines_take(&names);
		if (frame >= old_count)
			name_frame(importer, frame, description);
	}
	uint32_t node = 0;
	for (uint32_t i = event->frame_count; i--;) {
		uint32_t frame = frame_index_get(&importer->frames, event->frames[i]);
		node = ROW_FOR(&importer->nodes, map_pair(node, frame), &profile->nodes, { node, frame });
	}
	return node;
}

/// Contexts that overlap are nested in the order of their bits.
static uint32_t context_of(struct importer *importer, uint32_t mask)
{
	uint32_t row = 0;
	for (; mask; mask &= mask - 1) {
		uint32_t bit = mask & -mask;
		char number[16];
		snprintf(number, sizeof number, "@%x", bit);
		const char *name = number;
		ARRAY_EACH(context, &importer->trace->contexts)
			name = context->bit == bit ? context->name : name;
		row = ROW_FOR(&importer->contexts, map_pair(row, bit), &importer->profile->contexts,
			      { row, profile_intern(importer->profile, name) });
	}
	return row;
}

static uint32_t site_of(struct importer *importer, const struct trace_event *event)
{
	struct profile *profile = importer->profile;
	struct site site = { node_of(importer, event), 1, context_of(importer, event->context),
			     profile_intern(profile, event->function),
			     importer->resources[event->resource].row };
	uint64_t kind_key = map_pair(site.entry, site.context * TRACE_MAX_BITS + event->resource);
	uint32_t kind = map_get(&importer->site_kinds, kind_key);
	if (!kind)
		map_put(&importer->site_kinds, kind_key, kind = (uint32_t)importer->site_kinds.count + 1);
	uint32_t row = ROW_FOR(&importer->site_rows, map_pair(site.node, kind), &profile->sites, site);
	array_extend(&importer->sites, profile->sites.count - importer->sites.count);
	return row;
}

/// Call before the site's live amount changes.
static struct amount *settle(struct importer *importer, uint32_t site, const struct resource_state *resource)
{
	struct site_state *state = &importer->sites.items[site];
	if (state->peak_number != resource->peak_number)
		importer->profile->sites.items[site].at_peak = state->live;
	state->peak_number = resource->peak_number;
	return &state->live;
}

static void allocate(struct importer *importer, const struct trace_event *event)
{
	void **data = live_set_add(&importer->live, event);
	if (!data)
		return;
	struct resource_state *resource = &importer->resources[event->resource];
	struct block block = { event->size, importer->now_ms, ++resource->allocation_count,
			       site_of(importer, event), importer->slot };
	*data = memory_copy(&block, sizeof block);
	struct site *site = &importer->profile->sites.items[block.site];
	struct amount *live = settle(importer, block.site, resource), amount = { 1, block.size };
	amount_add(live, amount);
	amount_add(&site->allocated, amount);
	site->own_peak_bytes = GREATER(site->own_peak_bytes, live->bytes);
	resource->live_bytes += block.size;
	struct resource *row = &importer->profile->resources.items[resource->row];
	if (resource->live_bytes > row->peak_bytes) {
		row->peak_bytes = resource->live_bytes;
		row->peak_time = importer->time;
		resource->peak_number++;
	}
	if (resource->row == RESOURCE_HEAP) {
		importer->heap_bytes = resource->live_bytes;
		importer->calls++;
		importer->allocated_bytes += block.size;
	}
}

static uint8_t class_of(uint64_t number)
{
	return number ? (uint8_t)(64 - __builtin_clzll(number)) : 0;
}

static void enter_fate(struct importer *importer, const struct block *block, enum fate fate)
{
	struct profile *profile = importer->profile;
	uint16_t died = fate == FATE_LIVE ? importer->slot_count : importer->slot;
	uint32_t cell = ROW_FOR(&importer->cells,
				map_pair(block->site, (uint32_t)block->slot << 16 | died << 8 | fate),
				&profile->cells, { block->site, block->slot, died, fate });
	profile->cells.items[cell].count++;
	profile->cells.items[cell].bytes += block->size;
	uint8_t size = LESSER(class_of(block->size), 63);
	uint8_t lifetime = fate == FATE_LIVE ? LIFETIME_UNFREED
					     : class_of((importer->now_ms - block->born_ms) * 1000 / 1024);
	uint32_t bin = ROW_FOR(&importer->histogram, map_pair(block->site, (uint32_t)size << 8 | lifetime),
			       &profile->histogram, { block->site, size, lifetime });
	amount_add(&profile->histogram.items[bin].amount, (struct amount){ 1, block->size });
}

static void release(struct importer *importer, const struct trace_event *event)
{
	SCOPED(memory) struct block *block = live_set_remove(&importer->live, event);
	if (!block)
		return;
	struct resource_state *resource = &importer->resources[event->resource];
	struct amount *live = settle(importer, block->site, resource);
	live->count--;
	live->bytes -= block->size;
	resource->live_bytes -= block->size;
	if (resource->row == RESOURCE_HEAP)
		importer->heap_bytes = resource->live_bytes;
	bool is_temporary = block->serial == resource->allocation_count;
	importer->profile->sites.items[block->site].temporary_count += is_temporary;
	enter_fate(importer, block, is_temporary ? FATE_TEMPORARY : FATE_FREED);
}

static void add_sample(struct importer *importer)
{
	struct profile *profile = importer->profile;
	array_add(&profile->samples,
		  { profile->samples.count * profile->run.end_time / SAMPLE_COUNT, importer->heap_bytes,
		    .calls = importer->calls, .allocated_bytes = importer->allocated_bytes });
}

static void advance(struct importer *importer, uint64_t position)
{
	struct profile *profile = importer->profile;
	importer->now_ms = trace_reader_elapsed_ms(importer->reader);
	importer->time = profile->run.time_unit == TIME_NS ? importer->now_ms * NS_PER_MS : position;
	while (importer->slot + 1 < importer->slot_count &&
	       importer->time >= profile->moments.items[importer->slot + 1].time)
		importer->slot++;
	while (profile->samples.count * profile->run.end_time / SAMPLE_COUNT <= importer->time &&
	       profile->samples.count < SAMPLE_COUNT)
		add_sample(importer);
}

static void read_events(struct importer *importer)
{
	struct profile *profile = importer->profile;
	uint64_t allocation_count = 0;
	for (struct trace_event event; trace_reader_next(importer->reader, &event);
	     profile->run.event_count++) {
		advance(importer, allocation_count);
		allocation_count += !event.is_free;
		(event.is_free ? release : allocate)(importer, &event);
		struct sample *sample = &profile->samples.items[profile->samples.count - 1];
		*sample = (struct sample){ sample->time, GREATER(sample->heap_bytes, importer->heap_bytes),
					   .calls = importer->calls,
					   .allocated_bytes = importer->allocated_bytes };
	}
	while (profile->samples.count < SAMPLE_COUNT)
		add_sample(importer);
	ARRAY_EACH(entry, &importer->live.entries)
		if (entry->data)
			enter_fate(importer, entry->data, FATE_LIVE);
	for (uint32_t site = 1; site < profile->sites.count; site++)
		for (size_t i = 0; i < importer->trace->resources.count; i++)
			if (importer->resources[i].row == profile->sites.items[site].resource)
				profile->sites.items[site].unfreed =
					*settle(importer, site, &importer->resources[i]);
}

static void describe_run(struct importer *importer)
{
	struct profile *profile = importer->profile;
	const struct trace *trace = importer->trace;
	struct trace_extent extent = trace_reader_extent(importer->reader);
	struct run *run = &profile->run;
	struct tm date = { .tm_isdst = -1 };
	if (trace->header[KEY_TIMESTAMP] && strptime(trace->header[KEY_TIMESTAMP], "%Y.%m.%d %T", &date))
		run->started_unix_ns = (uint64_t)mktime(&date) * 1000 * NS_PER_MS;
	run->command = profile_intern(profile, trace->header[KEY_PROCESS]);
	run->complete = !trace_reader_damage(importer->reader);
	run->duration_ns = extent.duration_ms * NS_PER_MS;
	run->time_unit = extent.duration_ms ? TIME_NS : TIME_CALLS;
	run->end_time =
		extent.duration_ms ? run->duration_ns + NS_PER_MS : GREATER(extent.allocation_count, 1);
	int32_t pid = trace->header[KEY_PID] ? (int32_t)strtol(trace->header[KEY_PID], NULL, 10) : 0;
	array_add(&profile->processes, { .pid = pid,
					 .command = run->command,
					 .executable = run->command,
					 .rank = -1,
					 .exit = EXIT_UNKNOWN,
					 .recorded = true,
					 .end_time = run->end_time });
	array_add(&profile->threads, { .process = 1, .tid = pid });

	uint64_t step_count = extent.duration_ms ? extent.duration_ms + 1 : run->end_time;
	importer->slot_count = (uint16_t)LESSER(step_count, SLOT_COUNT);
	for (uint64_t i = 0; i <= importer->slot_count; i++)
		array_add(&profile->moments,
			  { i * step_count / importer->slot_count * (run->end_time / step_count),
			    !i                         ? MOMENT_START
			    : i < importer->slot_count ? MOMENT_TICK
						       : MOMENT_END });

	profile_note(profile, "imported", 0,
		     "This is a trace of sp-rtrace. It has no threads or resident memory, and its stacks end "
		     "at the depth that was traced.");
	if (trace->filters & FILTER_LEAKS)
		profile_note(profile, "filtered", 0,
			     "The trace holds only what was never freed, so its peak and totals are not the "
			     "program's.");
}

static void add_resources(struct importer *importer)
{
	static const char *const unsized[] = { "fd", "fp", "pshmobj", "pshmfd", "control", "qobject" };
	struct profile *profile = importer->profile;
	bool has_heap = false;
	for (size_t i = 0; i < importer->trace->resources.count; i++) {
		const struct trace_resource *resource = &importer->trace->resources.items[i];
		if (!has_heap && (has_heap = strcasecmp(resource->name, "memory") == 0))
			continue;
		struct resource row = { profile_intern(profile, resource->name),
					profile_intern(profile, resource->description), true };
		for (size_t j = 0; j < LENGTH(unsized); j++)
			row.sized &= strcmp(resource->name, unsized[j]) != 0;
		importer->resources[i].row = (uint16_t)array_add(&profile->resources, row);
	}
}

static struct error *read_trace(const char *path, struct profile **out)
{
	SCOPED(trace_reader) struct trace_reader *reader = NULL;
	TRY(trace_reader_open(path, &reader));
	SCOPED(profile) struct profile *profile = profile_new();
	const struct trace *trace = trace_reader_tables(reader);
	SCOPED(importer)
	struct importer importer = { reader, trace, profile, .frames = { trace, profile },
				     .live = { trace } };
	describe_run(&importer);
	add_resources(&importer);
	read_events(&importer);
	TRY(error_wrap(trace_reader_check(reader), "reading %s", path));
	const struct resource *heap = &profile->resources.items[RESOURCE_HEAP];
	profile->processes.items[1].peak_bytes = profile->threads.items[1].peak_bytes = heap->peak_bytes;
	profile->processes.items[1].peak_time = heap->peak_time;
	array_sort(&profile->cells, import_compare_sites);
	array_sort(&profile->histogram, import_compare_sites);
	if (importer.has_names)
		ROWS_EACH(module, &profile->modules)
			module->names = NAMES_SYMBOLS;
	else
		frame_index_resolve(&importer.frames);
	profile_validate(profile);
	*out = TAKE(profile);
	return NULL;
}

static bool recognises(const char *head, size_t size)
{
	if (size >= 4 && (uint8_t)head[0] == BINARY_FIRST_BYTE)
		return (head[1] + 2) % 4 == 0;
	SCOPED(memory) char *line = string_copy_n(head, strcspn(head, "\n"));
	return text_is_header(line) && strchr(line, ',');
}

const struct input_format rtrace_format = { recognises, read_trace };
