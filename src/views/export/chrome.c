/// Chrome's trace format, for Perfetto: memory over time as counters, processes as spans, and the marks.
#include "base/clock.h"
#include "base/memory.h"
#include "query/timeline.h"
#include "views/export/exporter.h"
#include "views/export/text.h"
#include "views/json/writer.h"

enum {
	WHOLE_RUN = 0,
	STRETCH_COUNT = 1000,
	PLACE_COUNT = 8,
	PROCESS_COUNT = 64
};

enum event_kind {
	EVENT_TOTAL,
	EVENT_PLACES,
	EVENT_PROCESS_LIVE,
	EVENT_PROCESS,
	EVENT_MARK,
	EVENT_PEAK
};

/// They are gathered first, since they must be written in the order of time.
struct trace_event {
	uint64_t time;
	enum event_kind kind;
	uint32_t index, line;
};

struct trace {
	const struct query *query;
	struct json_writer json;
	struct timeline *timeline;
	struct series *places, *processes;
	ARRAY(struct trace_event) events;
};

static int compare_events(const void *a, const void *b)
{
	const struct trace_event *x = a, *y = b;
	return x->time != y->time ? COMPARE(x->time, y->time)
				  : COMPARE(map_pair(x->kind, x->index), map_pair(y->kind, y->index));
}

static void gather_events(struct trace *trace)
{
	const struct query *query = trace->query;
	const struct profile *profile = query->profile;
	const struct timeline *timeline = trace->timeline;
	double width = (double)(timeline->end_time - timeline->start_time) / (double)timeline->count;
	for (uint32_t i = 0; i < timeline->count; i++)
		if (!i || timeline->live_bytes[i] != timeline->live_bytes[i - 1] ||
		    (timeline->resident_bytes &&
		     timeline->resident_bytes[i] != timeline->resident_bytes[i - 1]))
			array_add(&trace->events,
				  { timeline->start_time + saturate_u64(width * i), EVENT_TOTAL, i });
	for (uint32_t row = query->window.from.moment; row < profile->moments.count; row++) {
		const struct moment *moment = &profile->moments.items[row];
		if (moment->time > timeline->end_time)
			break;
		array_add(&trace->events, { moment->time, EVENT_PLACES, row });
		for (uint32_t line = 0; line < trace->processes->rows.count; line++)
			array_add(&trace->events, { moment->time, EVENT_PROCESS_LIVE, row, line });
		if (moment_is_named(moment))
			array_add(&trace->events, { moment->time, EVENT_MARK, row });
	}
	for (uint32_t row = 1; row < profile->processes.count; row++)
		if (query->processes[row])
			array_add(&trace->events,
				  { profile->processes.items[row].start_time, EVENT_PROCESS, row });
	array_add(&trace->events, { profile->resources.items[query->resource].peak_time, EVENT_PEAK });
	array_sort(&trace->events, compare_events);
}

/// Time in calls or bytes is shown as one microsecond each.
static uint64_t microseconds(const struct trace *trace, uint64_t time)
{
	return trace->query->profile->run.time_unit == TIME_NS ? time / NS_PER_US : time;
}

/// Tracks are numbered by row, since a process id may recur. Leaves the event open.
static void begin_event(struct trace *trace, const char *phase, const char *name, uint32_t process,
			uint64_t time)
{
	json_begin_object(&trace->json, NULL);
	json_put_text(&trace->json, "ph", phase);
	json_put_text(&trace->json, "name", name);
	json_put_count(&trace->json, "pid", process + 1);
	json_put_count(&trace->json, "tid", process + 1);
	if (*phase != 'M')
		json_put_count(&trace->json, "ts", microseconds(trace, time));
}

static void name_track(struct trace *trace, uint32_t process, const char *name)
{
	begin_event(trace, "M", "process_name", process, 0);
	json_begin_object(&trace->json, "args");
	json_put_text(&trace->json, "name", name);
	json_end_object(&trace->json);
	json_end_object(&trace->json);
}

static void put_places(struct trace *trace, uint32_t moment)
{
	const struct series *places = trace->places;
	for (size_t line = 0; line < places->rows.count; line++) {
		const struct label *label = stacks_label(trace->query->stacks, places->rows.items[line]);
		SCOPED(memory)
		char *key = string_format("%zu %s", line + 1, label->name); // Keys must differ.
		json_put_count(&trace->json, key, series_line(places, line)[moment]);
	}
	json_put_count(&trace->json, "other places", series_line(places, places->rows.count)[moment]);
}

static void write_counter(struct trace *trace, const struct trace_event *event)
{
	struct json_writer *json = &trace->json;
	bool is_process = event->kind == EVENT_PROCESS_LIVE;
	begin_event(trace, "C", event->kind == EVENT_PLACES ? "live by place" : "memory",
		    is_process ? trace->processes->rows.items[event->line] : WHOLE_RUN, event->time);
	json_begin_object(json, "args");
	if (event->kind == EVENT_PLACES)
		put_places(trace, event->index);
	else
		json_put_count(json, "live",
			       is_process ? series_line(trace->processes, event->line)[event->index]
					  : trace->timeline->live_bytes[event->index]);
	if (event->kind == EVENT_TOTAL && trace->timeline->resident_bytes)
		json_put_count(json, "resident", trace->timeline->resident_bytes[event->index]);
	json_end_object(json);
}

static void write_event(struct trace *trace, const struct trace_event *event)
{
	const struct profile *profile = trace->query->profile;
	if (event->kind == EVENT_PROCESS) {
		const struct process *process = &profile->processes.items[event->index];
		begin_event(trace, "X", profile_text(profile, process->command), event->index, event->time);
		json_put_count(&trace->json, "dur",
			       microseconds(trace, GREATER(process->end_time, event->time) - event->time));
	} else if (event->kind == EVENT_MARK || event->kind == EVENT_PEAK) {
		SCOPED(memory)
		char *name =
			event->kind == EVENT_PEAK ? string_copy("peak") : moment_name(profile, event->index);
		begin_event(trace, "i", name, WHOLE_RUN, event->time);
		json_put_text(&trace->json, "s", "g");
	} else {
		write_counter(trace, event);
	}
	json_end_object(&trace->json);
}

static struct error *write_chrome(const struct query *query, const struct export_options *options, FILE *out)
{
	(void)options;
	const struct profile *profile = query->profile;
	SCOPED(timeline)
	struct timeline *timeline =
		analysis_has_history(query->analysis) ? timeline_new(query, STRETCH_COUNT) : NULL;
	if (!timeline)
		return error_new("this profile has no history, which a trace needs");
	SCOPED(series)
	struct series *places = series_new(query, GROUP_OWNER, PLACE_COUNT),
		      *processes = series_new(query, GROUP_PROCESS, PROCESS_COUNT);
	struct trace trace = { query, { out, 2 }, timeline, places, processes };
	gather_events(&trace);

	json_begin_object(&trace.json, NULL);
	json_begin_list(&trace.json, "traceEvents");
	name_track(&trace, WHOLE_RUN,
		   query_has_uncertainty(query) ? "all processes (estimates)" : "all processes");
	for (uint32_t row = 1; row < profile->processes.count; row++) {
		SCOPED(memory)
		char *program = process_name(profile, row),
		     *name = string_format("%s (%d)", program, profile->processes.items[row].pid);
		if (query->processes[row])
			name_track(&trace, row, name);
	}
	ARRAY_EACH(event, &trace.events)
		write_event(&trace, event);
	json_end_list(&trace.json);
	json_end_object(&trace.json);
	array_free(&trace.events);
	return NULL;
}

const struct exporter chrome_exporter = {
	.name = "chrome",
	.needs = MISSING_PEAK,
	.summary = "memory over time, processes and marks, for Perfetto and chrome://tracing",
	.parts = PART_CELLS,
	.write = write_chrome,
};
