/// Writes the totals of the heap, and of each process, rank, thread and context, in `report --json`.
#include "base/memory.h"
#include "query/columns.h"
#include "query/own_peak.h"
#include "query/ranks.h"
#include "views/json/document.h"

static struct metric_columns totals_of(const struct document *document, enum grouping grouping)
{
	struct metric_columns totals = metric_columns_all(document->query, false);
	metric_columns_sum(&totals, grouping);
	return totals;
}

/// With `own_peak`, that is the `peak`, and the share of the combined one is `at_peak`.
static void write_metric(struct json_writer *json, const struct query *query, struct value value,
			 const uint64_t *own_peak)
{
	if (query->metric != &metric_peak || !own_peak) {
		json_put_metric(json, query, &value);
		return;
	}
	if (query->resource == RESOURCE_HEAP)
		json_put_reading(json, "peak", recorded_bytes(query, *own_peak));
	json_put_reading(json, "at_peak", query_reading(query, &value));
}

void write_heap(const struct document *document)
{
	const struct query *query = document->query;
	SCOPED(metric_columns) struct metric_columns totals = totals_of(document, GROUP_ALL);
	json_begin_object(document->json, "heap");
	ARRAY_EACH(column, &totals)
		write_metric(document->json, &column->query, column->values[0], NULL);
	bool has_peak = !query_lacks(query, MISSING_PEAK);
	if (has_peak)
		json_put_time(document->json, "peak_time", query->profile, query_resource(query)->peak_time);
	if (has_peak && query->resource == RESOURCE_HEAP)
		json_put_reading(document->json, "sum_of_peaks", groups_sum_of_peaks(query));
	json_end_object(document->json);
}

void write_processes(const struct document *document)
{
	struct json_writer *json = document->json;
	const struct profile *profile = document->query->profile;
	SCOPED(metric_columns) struct metric_columns totals = totals_of(document, GROUP_PROCESS);
	json_begin_list(json, "processes");
	for (uint32_t row = 1; row < profile->processes.count; row++) {
		const struct process *process = &profile->processes.items[row];
		if (!document->query->processes[row])
			continue;
		json_begin_object(json, NULL);
		json_put_integer(json, "pid", process->pid);
		json_put_integer(json, "parent",
				 process->parent ? profile->processes.items[process->parent].pid
						 : process->parent_pid);
		json_put_text(json, "command", profile_text(profile, process->command));
		json_put_text(json, "executable", profile_text(profile, process->executable));
		if (process->title)
			json_put_text(json, "title", profile_text(profile, process->title));
		json_put_exit(json, process->exit);
		json_put_bool(json, "recorded", process->recorded);
		if (process->rank >= 0)
			json_put_integer(json, "rank", process->rank);
		if (process->merged_count)
			json_put_count(json, "merged", process->merged_count);
		json_put_time(json, "start", profile, process->start_time);
		json_put_time(json, "end", profile, process->end_time);
		json_begin_object(json, "heap");
		ARRAY_EACH(column, &totals)
			write_metric(document->json, &column->query, column->values[row],
				     &process->peak_bytes);
		json_end_object(json);
		json_end_object(json);
	}
	json_end_list(json);
}

void write_ranks(const struct document *document)
{
	struct json_writer *json = document->json;
	SCOPED(ranks) struct ranks *ranks = ranks_new(document->query);
	SCOPED(metric_columns) struct metric_columns totals = { 0 };
	if (ranks->list.count)
		totals = totals_of(document, GROUP_PROCESS);
	json_begin_list(json, "ranks");
	ARRAY_EACH(rank, &ranks->list) {
		json_begin_object(json, NULL);
		json_put_integer(json, "rank", rank->number);
		json_put_text(json, "host", profile_text(document->query->profile, rank->host));
		json_begin_object(json, "heap");
		ARRAY_EACH(column, &totals)
			write_metric(json, &column->query, rank_value(rank, column->values),
				     &rank->heap_peak_bytes);
		json_end_object(json);
		json_begin_object(json, "resident");
		json_put_count(json, "peak", rank->resident_peak_bytes);
		json_end_object(json);
		json_end_object(json);
	}
	json_end_list(json);
}

void write_threads(const struct document *document)
{
	struct json_writer *json = document->json;
	const struct profile *profile = document->query->profile;
	SCOPED(metric_columns) struct metric_columns totals = totals_of(document, GROUP_THREAD);
	json_begin_list(json, "threads");
	for (uint32_t row = 1; row < profile->threads.count; row++) {
		const struct thread *thread = &profile->threads.items[row];
		if (!document->query->threads[row])
			continue;
		json_begin_object(json, NULL);
		json_put_integer(json, "tid", thread->tid);
		json_put_integer(json, "pid", profile->processes.items[thread->process].pid);
		json_put_text(json, "name", profile_text(profile, thread->name));
		json_begin_object(json, "heap");
		ARRAY_EACH(column, &totals)
			write_metric(document->json, &column->query, column->values[row],
				     &thread->peak_bytes);
		json_end_object(json);
		json_end_object(json);
	}
	json_end_list(json);
}

void write_contexts(const struct document *document)
{
	struct json_writer *json = document->json;
	const struct profile *profile = document->query->profile;
	SCOPED(metric_columns) struct metric_columns totals = { 0 };
	if (profile->contexts.count > 1)
		totals = totals_of(document, GROUP_CONTEXT);
	SCOPED(memory) uint64_t *own_peaks = own_peaks_of_contexts(profile);
	json_begin_list(json, "contexts");
	for (uint32_t row = 1; row < profile->contexts.count; row++) {
		SCOPED(memory) char *path = context_path(profile, row);
		json_begin_object(json, NULL);
		json_put_text(json, "name", path);
		if (own_peaks)
			json_put_reading(json, "own_peak", recorded_bytes(document->query, own_peaks[row]));
		json_begin_object(json, "heap");
		ARRAY_EACH(column, &totals)
			write_metric(document->json, &column->query, column->values[row], NULL);
		json_end_object(json);
		json_end_object(json);
	}
	json_end_list(json);
}
