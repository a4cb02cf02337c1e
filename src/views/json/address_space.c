/// Writes the keys `mappings`, `stacks`, `globals` and `pagemap` of `report --json`. Each is there only if it
/// was recorded.
#include "query/address_space.h"

#include "views/json/document.h"

static void write_mappings(const struct document *document)
{
	struct json_writer *json = document->json;
	struct mapping_kinds totals;
	if (!mapping_kinds_of(document->query, &totals))
		return;
	json_begin_object(json, "mappings");
	for (const struct mapping_totals *kind = totals.kinds; kind < totals.kinds + LENGTH(totals.kinds);
	     kind++) {
		json_begin_object(json, kind->key);
		json_put_count(json, "calls", kind->made.count);
		json_put_count(json, "bytes", kind->made.bytes);
		json_put_count(json, "peak", kind->peak_bytes);
		json_put_count(json, "unfreed", kind->unfreed_bytes);
		if (totals.has_resident) {
			json_put_count(json, "reserved", kind->reserved_bytes);
			json_put_count(json, "resident", kind->resident_bytes);
		}
		json_end_object(json);
	}
	json_end_object(json);
}

static void put_if_known(struct json_writer *json, const char *key, uint64_t count, bool is_known)
{
	if (is_known)
		json_put_count(json, key, count);
	else
		json_put_null(json, key);
}

static void write_frames(const struct document *document, uint32_t thread)
{
	struct json_writer *json = document->json;
	SCOPED(array) struct frames_list functions = { 0 };
	thread_deepest_stack(document->query, thread, false, &functions);
	json_begin_list(json, "functions");
	ARRAY_EACH(function, &functions) {
		const struct label *label = stacks_label(document->query->stacks, function->label);
		json_begin_object(json, NULL);
		json_put_text(json, "function", label->name);
		json_put_text(json, "file", label->file);
		json_put_count(json, "line", label->line);
		json_put_count(json, "frames", function->count);
		json_put_count(json, "bytes", function->bytes);
		json_end_object(json);
	}
	json_end_list(json);
}

static void write_stacks(const struct document *document)
{
	struct json_writer *json = document->json;
	const struct profile *profile = document->query->profile;
	SCOPED(array) struct row_list rows = { 0 };
	threads_by_stack_depth(document->query, &rows);
	if (!rows.count)
		return;
	json_begin_list(json, "stacks");
	ARRAY_EACH(row, &rows) {
		const struct thread *thread = &profile->threads.items[*row];
		json_begin_object(json, NULL);
		json_put_integer(json, "tid", thread->tid);
		json_put_integer(json, "pid", profile->processes.items[thread->process].pid);
		json_put_text(json, "name", profile_text(profile, thread->name));
		put_if_known(json, "deepest", thread_stack_depth(thread), thread->stack_touched_bytes);
		put_if_known(json, "resident", thread->stack_resident_bytes, thread->stack_resident_bytes);
		put_if_known(json, "limit", thread->stack_limit_bytes, thread->stack_limit_bytes);
		json_put_count(json, "seen", thread->stack_seen_bytes);
		json_put_bool(json, "instrumented", thread->stack_instrumented);
		write_frames(document, *row);
		json_end_object(json);
	}
	json_end_list(json);
}

static void write_variables(struct json_writer *json, const struct profile *profile,
			    const struct data_segment *segment)
{
	SCOPED(array) struct row_list rows = { 0 };
	variables_by_size(profile, segment->module, &rows);
	json_begin_list(json, "variables");
	ARRAY_EACH(row, &rows) {
		const struct variable *variable = &profile->variables.items[*row];
		json_begin_object(json, NULL);
		json_put_text(json, "name", profile_text(profile, variable->name));
		json_put_text(json, "file", profile_text(profile, variable->file));
		json_put_count(json, "line", variable->line);
		json_put_count(json, "bytes", variable->bytes);
		put_if_known(json, "resident", variable->resident_bytes,
			     segment->measured || variable->is_thread_local);
		json_put_bool(json, "thread_local", variable->is_thread_local);
		json_end_object(json);
	}
	json_end_list(json);
}

static void write_globals(const struct document *document)
{
	struct json_writer *json = document->json;
	const struct profile *profile = document->query->profile;
	SCOPED(array) struct row_list rows = { 0 };
	data_segments_by_size(profile, &rows);
	if (!rows.count)
		return;
	json_begin_list(json, "globals");
	ARRAY_EACH(row, &rows) {
		const struct data_segment *segment = &profile->data_segments.items[*row];
		json_begin_object(json, NULL);
		json_put_text(json, "binary",
			      profile_text(profile, profile->modules.items[segment->module].path));
		json_put_count(json, "bytes", segment->bytes);
		put_if_known(json, "resident", module_resident_data(profile, segment->module),
			     segment->measured);
		json_put_count(json, "thread_local", segment->thread_local_bytes);
		write_variables(json, profile, segment);
		json_end_object(json);
	}
	json_end_list(json);
}

static void write_area(struct json_writer *json, const struct profile *profile,
		       const struct area_pages *pages)
{
	json_begin_object(json, NULL);
	json_put_count(json, "start", pages->area->start);
	json_put_count(json, "bytes", pages->area->bytes);
	json_put_text(json, "permissions", profile_text(profile, pages->area->permissions));
	json_put_text(json, "name", profile_text(profile, pages->area->name));
	for (int state = 0; state < PAGE_STATE_COUNT; state++)
		json_put_count(json, page_state_names[state], pages->bytes[state]);
	json_begin_list(json, "spans");
	for (const struct page_span *span = pages->spans; span < pages->spans + pages->span_count; span++) {
		json_begin_object(json, NULL);
		json_put_count(json, "offset", span->offset);
		json_put_count(json, "bytes", span->bytes);
		json_put_text(json, "state", page_state_names[span->state]);
		json_end_object(json);
	}
	json_end_list(json);
	json_end_object(json);
}

static void write_pagemap(const struct document *document)
{
	struct json_writer *json = document->json;
	const struct profile *profile = document->query->profile;
	SCOPED(array) struct row_list rows = { 0 };
	page_dumps_select(document->query, &rows);
	if (!profile->page_dumps.count)
		return;
	json_begin_list(json, "pagemap");
	ARRAY_EACH(row, &rows) {
		SCOPED(array) struct area_list areas = { 0 };
		page_dump_areas(profile, *row, &areas);
		json_begin_object(json, NULL);
		json_put_integer(json, "pid", profile->page_dumps.items[*row].pid);
		json_put_time(json, "time", profile, profile->page_dumps.items[*row].time);
		json_begin_list(json, "areas");
		ARRAY_EACH(pages, &areas)
			write_area(json, profile, pages);
		json_end_list(json);
		json_end_object(json);
	}
	json_end_list(json);
}

void write_address_space(const struct document *document)
{
	write_mappings(document);
	write_stacks(document);
	write_globals(document);
	write_pagemap(document);
}
