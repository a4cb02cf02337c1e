/// Writes the output of `heaptally report --json` from a table of sections.
#include "views/json/document.h"

#include "views/json/block_stats.h"

// clang-format off
static void (*const sections[])(const struct document *) = {
	write_run,
	write_selection,
	write_heap,
	write_resident,
	write_owners,
	write_findings,
	write_not_seen,
	write_processes,
	write_ranks,
	write_threads,
	write_contexts,
	write_marks,
	write_resources,
	write_unreleased,
	write_leaks,
	write_holders,
	write_block_stats,
	write_address_space,
	write_sites,
};
// clang-format on

void document_write(const struct query *query, size_t site_limit, FILE *out)
{
	struct json_writer json = { .out = out, .line_depth = 2 };
	struct document document = { &json, query, site_limit };
	json_begin_object(&json, NULL);
	for (size_t i = 0; i < LENGTH(sections); i++)
		sections[i](&document);
	json_end_object(&json);
}

void json_put_reading(struct json_writer *json, const char *key, struct reading reading)
{
	json_put_count(json, key, reading.number);
	json_put_error(json, key, reading);
}

void json_put_error(struct json_writer *json, const char *key, struct reading reading)
{
	if (!reading.estimated)
		return;
	char error_key[64];
	snprintf(error_key, sizeof error_key, "%s_error", key);
	json_put_count(json, error_key, reading.error);
}

void json_put_reading_pair(struct json_writer *json, const char *key, struct reading reading)
{
	if (!reading.estimated) {
		json_put_count(json, key, reading.number);
		return;
	}
	json_begin_list(json, key);
	json_put_count(json, NULL, reading.number);
	json_put_count(json, NULL, reading.error);
	json_end_list(json);
}

void json_put_metric(struct json_writer *json, const struct query *query, const struct value *value)
{
	json_put_reading(json, query->metric->name, query_reading(query, value));
	if (query->metric->traits & METRIC_COUNTS || query->metric == &metric_bytes ||
	    query_lacks(query, MISSING_BLOCKS) || query_resource(query)->perf_kind)
		return;
	char count_key[48];
	snprintf(count_key, sizeof count_key, "%s_blocks", query->metric->name);
	json_put_reading(json, count_key, value_count(value));
}

void json_put_time(struct json_writer *json, const char *key, const struct profile *profile, uint64_t time)
{
	if (profile->run.time_unit == TIME_NS)
		json_put_seconds(json, key, time);
	else
		json_put_count(json, key, time);
}

void json_put_exit(struct json_writer *json, int32_t exit)
{
	if (exit == EXIT_UNKNOWN)
		json_put_null(json, "exit");
	else
		json_put_integer(json, "exit", exit);
}
