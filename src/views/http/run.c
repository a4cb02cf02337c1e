/// Answers the web view's requests about the whole run: its moments, resources and metrics, the timeline, and
/// sections of `report --json`.
#include "base/memory.h"
#include "query/address_space.h"
#include "query/caveats.h"
#include "query/resident.h"
#include "query/timeline.h"
#include "query/unreleased.h"
#include "views/http/answer.h"
#include "views/json/document.h"

#include <string.h>

enum {
	TIMELINE_STRETCHES = 600,
	TIMELINE_LAYERS = 7,
};

static void list_moments(const struct answer *answer)
{
	struct json_writer *json = answer->json;
	const struct profile *profile = answer->query->profile;
	json_begin_list(json, "moments");
	for (uint32_t i = 0; i < profile->moments.count; i++) {
		SCOPED(memory) char *address = moment_address(profile, i);
		json_begin_object(json, NULL);
		json_put_text(json, "address", address);
		json_put_time(json, "time", profile, profile->moments.items[i].time);
		json_put_bool(json, "named", moment_is_named(&profile->moments.items[i]));
		json_end_object(json);
	}
	json_end_list(json);
}

/// For each metric that is known only at some moments, the snapshots at which it is, and then the end.
static void list_measured_moments(struct json_writer *json, const struct query *query)
{
	const struct profile *profile = query->profile;
	json_begin_object(json, "measured");
	for (size_t i = 0; i < metric_count; i++) {
		if ((metrics[i]->traits & (METRIC_AT | METRIC_WINDOW)) != METRIC_AT)
			continue;
		json_begin_list(json, metrics[i]->name);
		for (uint32_t row = 1; row < profile->moments.count; row++) {
			struct query then = query_with_window(query, window_between(profile, 0, row));
			if (profile->moments.items[row].kind == MOMENT_TICK ||
			    !query_supports(&then, metrics[i]))
				continue;
			SCOPED(memory) char *address = moment_address(profile, row);
			json_put_text(json, NULL, address);
		}
		json_end_list(json);
	}
	json_end_object(json);
}

static void list_resources(const struct answer *answer)
{
	struct json_writer *json = answer->json;
	const struct profile *profile = answer->query->profile;
	json_begin_list(json, "resources");
	ARRAY_EACH(resource, &profile->resources) {
		if (resource->is_unlisted)
			continue;
		struct query query = *answer->query;
		query.resource = (uint16_t)(resource - profile->resources.items);
		json_begin_object(json, NULL);
		json_put_text(json, "name", profile_text(profile, resource->name));
		json_put_text(json, "description", profile_text(profile, resource->description));
		json_put_bool(json, "sized", resource->sized);
		json_put_bool(json, "tracked", resource_is_tracked(profile, query.resource));
		json_put_bool(json, "is_heap", query.resource == RESOURCE_HEAP);
		if (!query_lacks(&query, MISSING_PEAK))
			json_put_reading_pair(answer->json, "peak", resource_peak(&query));
		json_put_time(json, "peak_time", profile, resource->peak_time);
		// The page starts with what was in RAM, where that is known.
		const struct metric *usual = query_default_metric(&query, false);
		if (usual == &metric_peak && query_supports(&query, &metric_resident))
			usual = &metric_resident;
		json_put_text(json, "default_metric", usual->name);
		json_put_text(json, "default_timed_metric", query_default_metric(&query, true)->name);
		json_begin_list(json, "metrics");
		for (size_t i = 0; i < metric_count; i++)
			if (query_supports(&query, metrics[i]))
				json_put_text(json, NULL, metrics[i]->name);
		json_end_list(json);
		list_measured_moments(json, &query);
		json_end_object(json);
	}
	json_end_list(json);
}

static void list_metrics(struct json_writer *json)
{
	json_begin_list(json, "metrics");
	for (size_t i = 0; i < metric_count; i++) {
		json_begin_object(json, NULL);
		json_put_text(json, "name", metrics[i]->name);
		json_put_text(json, "summary", metrics[i]->summary);
		json_put_text(json, "heading", metrics[i]->heading);
		json_put_bool(json, "counts", metrics[i]->traits & METRIC_COUNTS);
		json_put_bool(json, "at", metrics[i]->traits & METRIC_AT);
		json_put_bool(json, "window", metrics[i]->traits & METRIC_WINDOW);
		json_end_object(json);
	}
	json_end_list(json);
}

/// The command line's selectors, as the parameters of a question.
static void list_start(const struct answer *answer)
{
	const struct selection *selection = answer->viewed->selection;
	SCOPED(question) struct question start = { 0 };
	question_add(&start, "metric", selection->metric);
	question_add(&start, "resource", selection->resource);
	question_add(&start, "at", selection->at);
	question_add(&start, "from", selection->from);
	question_add(&start, "to", selection->to);
	question_add_filters(&start, selection, false);
	json_begin_list(answer->json, "start");
	ARRAY_EACH(parameter, &start.parameters) {
		json_begin_list(answer->json, NULL);
		json_put_text(answer->json, NULL, parameter->name);
		json_put_text(answer->json, NULL, parameter->value);
		json_end_list(answer->json);
	}
	json_end_list(answer->json);
}

static void list_members(const struct answer *answer)
{
	struct json_writer *json = answer->json;
	const struct profile *profile = answer->query->profile;
	json_begin_list(json, "processes");
	ROWS_EACH(process, &profile->processes) {
		SCOPED(memory)
		char *name = process_name(profile, (uint32_t)(process - profile->processes.items));
		json_begin_object(json, NULL);
		json_put_integer(json, "pid", process->pid);
		json_put_text(json, "name", name);
		json_put_integer(json, "rank", process->rank);
		json_put_text(json, "host", profile_text(profile, process->host));
		json_end_object(json);
	}
	json_end_list(json);
	json_put_count(json, "thread_count", profile->threads.count - 1);
	json_put_count(json, "context_count", profile->contexts.count - 1);
}

/// Which of the panels that need more than sites have anything to show.
static void list_extras(const struct answer *answer)
{
	const struct profile *profile = answer->query->profile;
	SCOPED(array) struct row_list stacks = { 0 };
	threads_by_stack_depth(answer->query, &stacks);
	json_put_bool(answer->json, "has_heap", !heap_is_untracked(profile));
	json_put_bool(answer->json, "has_history", analysis_has_history(answer->query->analysis));
	json_put_bool(answer->json, "is_inspection", profile->run.inspected);
	json_put_bool(answer->json, "wanted_leaks", profile->leak_check.wanted);
	json_put_bool(answer->json, "has_shapes", profile->histogram.count);
	json_put_bool(answer->json, "has_resizes", profile->resizes.count);
	json_put_bool(answer->json, "has_stacks", stacks.count);
	json_put_bool(answer->json, "has_globals", profile->data_segments.count);
}

/// The base name of `path`, with as many of its folders as it takes to tell it from `other`.
static const char *distinct_end(const char *path, const char *other)
{
	const char *at = strchr(path, '\0'), *other_at = strchr(other, '\0');
	while (at > path && other_at > other && at[-1] == other_at[-1])
		at--, other_at--;
	at -= at > path && at[-1] == '/' && (other_at == other || other_at[-1] == '/');
	while (at > path && at[-1] != '/')
		at--;
	return at;
}

struct error *answer_run(const struct answer *answer)
{
	const struct viewed_profile *viewed = answer->viewed;
	write_run(&(struct document){ answer->json, answer->query });
	const char *baseline = viewed->baseline ? viewed->baseline_path : "";
	json_put_text(answer->json, "file", distinct_end(viewed->path, baseline));
	json_put_text(answer->json, "baseline", distinct_end(baseline, viewed->path));
	list_metrics(answer->json);
	list_resources(answer);
	list_moments(answer);
	list_members(answer);
	list_extras(answer);
	list_start(answer);
	answer_put_rss(answer);
	answer_put_holder_moments(answer);
	return NULL;
}

static void write_figures(struct json_writer *json, const char *key, const uint64_t *figures, size_t count)
{
	json_begin_list(json, key);
	for (size_t i = 0; i < count; i++)
		json_put_count(json, NULL, figures[i]);
	json_end_list(json);
}

static void write_group_name(const struct answer *answer, enum grouping grouping, uint32_t row)
{
	const struct profile *profile = answer->query->profile;
	if (grouping == GROUP_OWNER) {
		answer_put_label(answer, "label", answer->query->stacks, row);
		return;
	}
	SCOPED(memory) char *name = NULL;
	if (grouping == GROUP_CONTEXT) {
		name = row ? context_path(profile, row) : string_copy("outside any context");
	} else if (grouping == GROUP_PROCESS) {
		SCOPED(memory) char *program = process_name(profile, row);
		name = string_format("%s %d", program, profile->processes.items[row].pid);
	} else {
		const struct thread *thread = &profile->threads.items[row];
		name = string_format("%s %d", thread->name ? profile_text(profile, thread->name) : "thread",
				     thread->tid);
	}
	json_put_text(answer->json, "name", name);
}

/// A figure for each moment, and one for the peak, which generally lies between two.
static void write_layers(const struct answer *answer, enum grouping grouping)
{
	struct json_writer *json = answer->json;
	SCOPED(series) struct series *series = series_new(answer->query, grouping, TIMELINE_LAYERS);
	struct query peak = query_with_metric(answer->query, &metric_peak);
	SCOPED(memory) struct value *at_peak = groups_values(&peak, grouping);
	uint64_t rest_at_peak = query_total(&peak).amount.bytes;
	json_begin_list(json, "layers");
	for (size_t i = 0; i <= series->rows.count; i++) {
		uint64_t bytes = rest_at_peak;
		json_begin_object(json, NULL);
		if (i < series->rows.count) {
			write_group_name(answer, grouping, series->rows.items[i]);
			bytes = at_peak[series->rows.items[i]].amount.bytes;
		}
		rest_at_peak -= bytes;
		json_put_count(json, "at_peak", bytes);
		write_figures(json, "figures", series_line(series, i), series->moment_count);
		json_end_object(json);
	}
	json_end_list(json);
}

struct error *answer_timeline(const struct answer *answer)
{
	static const char *const groupings[] = { [GROUP_PROCESS] = "process",
						 [GROUP_THREAD] = "thread",
						 [GROUP_CONTEXT] = "context",
						 [GROUP_OWNER] = "site" };
	const char *wanted = question_get(answer->question, "stack");
	enum grouping grouping = GROUP_OWNER;
	for (size_t i = GROUP_PROCESS; wanted && i < LENGTH(groupings); i++)
		if (strcmp(wanted, groupings[i]) == 0)
			grouping = (enum grouping)i;

	const struct query *query = answer->query;
	json_put_bool(answer->json, "estimated", query->has_estimates || query->has_coarse_sites);
	if (analysis_has_history(query->analysis))
		write_layers(answer, grouping);
	if (query->filtered || query->resource != RESOURCE_HEAP)
		return NULL;
	SCOPED(timeline) struct timeline *timeline = timeline_new(query, TIMELINE_STRETCHES);
	if (timeline)
		write_figures(answer->json, "heap", timeline->live_bytes, timeline->count);
	if (timeline && timeline->resident_bytes)
		write_figures(answer->json, "rss", timeline->resident_bytes, timeline->count);
	return NULL;
}

struct error *answer_totals(const struct answer *answer)
{
	static const char *const gravities[] = {
		[CAVEAT_WARNING] = "warning", [CAVEAT_NOT_SEEN] = "not seen", [CAVEAT_NOTE] = "note"
	};
	struct json_writer *json = answer->json;
	const struct query *query = answer->query;
	SCOPED(memory) char *window = query_describe_window(query);
	json_put_text(json, "window", window);
	json_put_time(json, "from", query->profile,
		      query->profile->moments.items[query->window.from.moment].time);
	json_put_time(json, "to", query->profile,
		      window_is_peak(&query->window)
			      ? query->window.to.asked_time
			      : query->profile->moments.items[query->window.to.moment].time);
	struct value total = query_total(query);
	json_put_reading_pair(answer->json, "total", query_reading(query, &total));

	SCOPED(caveats) struct caveats *caveats = caveats_new(query);
	json_begin_list(json, "caveats");
	ARRAY_EACH(caveat, caveats) {
		json_begin_object(json, NULL);
		json_put_text(json, "gravity", gravities[caveat->severity]);
		json_put_text(json, "text", caveat->text);
		json_end_object(json);
	}
	json_end_list(json);
	return NULL;
}

// clang-format off
static const struct section {
	const char *name;
	void (*write)(const struct document *document);
} sections[] = {
	{ "heap", write_heap },
	{ "processes", write_processes },
	{ "threads", write_threads },
	{ "contexts", write_contexts },
	{ "ranks", write_ranks },
	{ "resident", write_resident },
	{ "layout", write_address_space },
	{ "leftovers", write_unreleased },
};
// clang-format on

const char *report_section_name(size_t index)
{
	return index < LENGTH(sections) ? sections[index].name : NULL;
}

struct error *answer_report(const struct answer *answer)
{
	const char *wanted = question_get(answer->question, "section");
	const struct section *section = sections;
	while (!wanted || strcmp(section->name, wanted) != 0)
		if (++section == sections + LENGTH(sections))
			return error_new("the report has no section '%s'", wanted ? wanted : "");

	section->write(&(struct document){ answer->json, answer->query, .site_limit = 100 });
	return NULL;
}
