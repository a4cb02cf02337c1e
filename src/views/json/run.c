/// Writes the keys of `report --json` that describe the run, the selection, the marks and what was not seen.
#include "base/memory.h"
#include "query/caveats.h"
#include "views/json/document.h"

enum {
	DOCUMENT_VERSION = 1
};

void write_run(const struct document *document)
{
	static const char *const units[] = {
		[TIME_NS] = "seconds", [TIME_CALLS] = "calls", [TIME_BYTES] = "bytes"
	};
	struct json_writer *json = document->json;
	const struct profile *profile = document->query->profile;
	const struct run *run = &profile->run;
	json_put_count(json, "version", DOCUMENT_VERSION);
	json_put_text(json, "command", profile_text(profile, run->command));
	json_put_exit(json, run->exit);
	if (run->duration_ns || !query_lacks(document->query, MISSING_HISTORY))
		json_put_seconds(json, "seconds", run->duration_ns);
	json_put_bool(json, "complete", run->complete);
	json_put_bool(json, "estimated",
		      query_has_uncertainty(document->query) || run->inspected == INSPECTED_RUNNING);
	if (run->inspected) {
		json_begin_object(json, "inspection");
		json_put_text(json, "of", run->inspected == INSPECTED_CORE ? "core" : "process");
		json_put_seconds(json, "stopped_seconds", run->stopped_ns);
		json_put_count(json, "heap_free", run->heap_free_bytes);
		json_end_object(json);
	}
	json_put_text(json, "host", profile_text(profile, run->host));
	json_put_text(json, "directory", profile_text(profile, run->directory));
	json_put_text(json, "recorded_by", profile_text(profile, run->version));
	json_put_seconds(json, "started", run->started_unix_ns);
	json_put_text(json, "time_unit", units[run->time_unit]);
	json_put_count(json, "sample_bytes", run->sample_bytes);
	json_put_seconds(json, "waited_seconds", run->waited_ns);
	json_put_count(json, "events", run->event_count);
	json_put_count(json, "contradictions", run->contradiction_count);
	json_put_count(json, "unknown_frees", run->unknown_free_count);
}

static void write_when(const struct document *document, const char *key, struct window_end when)
{
	const struct profile *profile = document->query->profile;
	SCOPED(memory) char *name = moment_name(profile, when.moment);
	json_begin_object(document->json, key);
	json_put_text(document->json, "name", name);
	json_put_time(document->json, "time", profile, profile->moments.items[when.moment].time);
	json_put_time(document->json, "asked", profile, when.asked_time);
	json_end_object(document->json);
}

void write_selection(const struct document *document)
{
	struct json_writer *json = document->json;
	const struct query *query = document->query;
	const struct profile *profile = query->profile;
	json_begin_object(json, "selection");
	json_put_text(json, "metric", query->metric->name);
	json_put_text(json, "resource",
		      profile_text(profile, profile->resources.items[query->resource].name));
	json_put_bool(json, "filtered", query->filtered);
	write_when(document, "from", query->window.from);
	write_when(document, "to", query->window.to);
	json_end_object(json);
}

void write_marks(const struct document *document)
{
	struct json_writer *json = document->json;
	const struct profile *profile = document->query->profile;
	json_begin_list(json, "marks");
	for (uint32_t i = 0; i < profile->moments.count; i++) {
		const struct moment *moment = &profile->moments.items[i];
		if (!moment_is_named(moment))
			continue;
		SCOPED(memory) char *name = moment_name(profile, i);
		json_begin_object(json, NULL);
		json_put_text(json, "name", name);
		json_put_text(json, "kind", moment->kind == MOMENT_MARK ? "mark" : "snapshot");
		json_put_time(json, "time", profile, moment->time);
		if (profile->run.has_own_peaks)
			json_put_reading(json, "peak_until_next",
					 recorded_bytes(document->query, moment->peak_bytes));
		json_end_object(json);
	}
	json_end_list(json);
}

void write_not_seen(const struct document *document)
{
	struct json_writer *json = document->json;
	SCOPED(caveats) struct caveats *caveats = caveats_new(document->query);
	json_begin_list(json, "not_seen");
	ARRAY_EACH(caveat, caveats) {
		json_begin_object(json, NULL);
		json_put_text(json, "kind", caveat->kind);
		json_put_text(json, "text", caveat->text);
		if (caveat->process)
			json_put_integer(json, "pid",
					 document->query->profile->processes.items[caveat->process].pid);
		json_end_object(json);
	}
	json_end_list(json);
}
