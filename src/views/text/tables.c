/// Prints the report's tables of totals by process, thread and context.
#include "base/memory.h"
#include "query/columns.h"
#include "query/heaviest.h"
#include "query/own_peak.h"
#include "views/text/grid.h"
#include "views/text/sections.h"

struct table_kind {
	const char *heading, *last_heading, *one, *many;
	enum grouping grouping;
	bool (*selected)(const struct query *query, uint32_t row);
	/// The caller frees it.
	char *(*name)(const struct report *report, uint32_t row);
	/// By row; NULL if the profile lacks them. The caller frees them.
	uint64_t *(*own_peaks)(const struct profile *profile);
	/// May be NULL.
	char *(*remark)(const struct report *report, uint32_t row, size_t columns);
};

enum {
	NAME_COLUMNS = 32,
};

static void choose_rows(const struct report *report, const struct table_kind *kind, const uint64_t *own_peaks,
			const struct metric_columns *columns, struct weighted_rows *rows)
{
	const struct query *query = report->query;
	for (uint32_t row = 0; row < group_count(query, kind->grouping); row++) {
		bool allocated = false;
		for (size_t i = 0; i < columns->count; i++)
			allocated |= columns->items[i].values[row].amount.count > 0;
		if (!allocated && !(row && kind->selected && kind->selected(query, row)))
			continue;
		uint64_t weight = query_weight(query, columns->items[0].values[row].amount);
		if (own_peaks && !query->filtered)
			weight = own_peaks[row];
		array_add(rows, { weight, row });
	}
}

static void print_table(struct report *report, const struct table_kind *kind)
{
	const struct query *query = report->query;
	struct page *page = report->page;
	if (group_count(query, kind->grouping) <= (kind->grouping == GROUP_CONTEXT ? 1 : 2) &&
	    !report->options.sections.count)
		return;
	SCOPED(metric_columns) struct metric_columns columns = { 0 };
	const struct metric *const shown[] = { query->metric, &metric_calls, &metric_bytes, &metric_unfreed };
	for (size_t i = 0; i < LENGTH(shown); i++)
		if (!i || (shown[i] != query->metric && (shown[i] != &metric_bytes || query_is_sized(query))))
			metric_columns_add(&columns, query, shown[i]);
	metric_columns_sum(&columns, kind->grouping);
	SCOPED(array) struct weighted_rows rows = { 0 };
	bool is_heap_peak = query->metric == &metric_peak && query->resource == RESOURCE_HEAP;
	SCOPED(memory) uint64_t *own_peaks = is_heap_peak ? kind->own_peaks(query->profile) : NULL;
	choose_rows(report, kind, own_peaks, &columns, &rows);
	size_t omitted_count = keep_heaviest(&rows, report_limit(report));

	SCOPED(grid) struct grid grid = { page, "lrrrrrl" };
	grid_row(&grid, STYLE_BOLD);
	grid_cell(&grid, "%s", kind->heading);
	grid_cell(&grid, "%s", own_peaks ? "own peak" : "");
	for (size_t i = 0; i < LENGTH(shown); i++) {
		const char *name = i < columns.count ? columns.items[i].query.metric->name : "";
		grid_cell(&grid, "%s%s", !i && query->metric == &metric_peak ? "at " : "", name);
	}
	ARRAY_EACH(row, &rows) {
		SCOPED(memory) char *name = kind->name(report, row->row);
		grid_row(&grid, STYLE_PLAIN);
		grid_give(&grid, grid.rows.count - 1, page_cut(page, name, NAME_COLUMNS));

		grid_cell(&grid, "%s",
			  own_peaks && row->row
				  ? page_reading(page, recorded_bytes(query, own_peaks[row->row])).text
				  : "");
		for (size_t i = 0; i < LENGTH(shown); i++) {
			const struct metric_column *column = &columns.items[i];
			grid_cell(&grid, "%s",
				  i < columns.count
					  ? page_reading(page, query_reading(&column->query,
									     &column->values[row->row]))
						    .text
					  : "");
		}
	}
	size_t room = grid_room(&grid);
	if (kind->remark && room >= 12) {
		grid_give(&grid, 0, string_copy(kind->last_heading));
		for (size_t i = 0; i < rows.count; i++)
			grid_give(&grid, i + 1, kind->remark(report, rows.items[i].row, room));
	}
	if (omitted_count) {
		grid_row(&grid, STYLE_DIM);
		grid_cell(&grid, "%s", format_counted(omitted_count, kind->one, kind->many).text);
	}
	page_gap(page);
	grid_print(&grid);
}

static bool process_selected(const struct query *query, uint32_t row)
{
	return query->processes[row];
}

static char *process_title(const struct report *report, uint32_t row)
{
	const struct process *process = &report->query->profile->processes.items[row];
	if (process->merged_count)
		return string_copy(format_counted(process->merged_count, "small one", "small ones").text);
	SCOPED(memory) char *name = process_name(report->query->profile, row);
	if (process->rank >= 0)
		return string_format("%d %s, rank %d", process->pid, name, process->rank);
	return row ? string_format("%d %s", process->pid, name) : string_copy("unknown");
}

static uint64_t *process_peaks(const struct profile *profile)
{
	uint64_t *bytes = NEW_ARRAY(uint64_t, profile->processes.count);
	for (size_t row = 0; row < profile->processes.count; row++)
		bytes[row] = profile->processes.items[row].peak_bytes;
	return bytes;
}

static char *process_remark(const struct report *report, uint32_t row, size_t columns)
{
	const struct profile *profile = report->query->profile;
	const struct process *process = &profile->processes.items[row];
	SCOPED(memory)
	char *command = page_fit_command(
		report->page, profile_text(profile, process->title ? process->title : process->command),
		columns);
	SCOPED(memory)
	char *exit = process->exit > 0 ? string_format("(exit %d) ", process->exit) : string_copy("");
	SCOPED(memory)
	char *rank = process->rank < 0 ? string_copy("") : string_format("(rank %d) ", process->rank);
	SCOPED(memory)
	char *text =
		string_format("%s%s%s%s", process->recorded ? "" : "(not recorded) ", rank, exit, command);
	return page_cut(report->page, text, columns);
}

void print_processes(struct report *report)
{
	static const struct table_kind kind = { "Processes",       "command",     "other process",
						"other processes", GROUP_PROCESS, process_selected,
						process_title,     process_peaks, process_remark };
	print_table(report, &kind);
}

static char *thread_title(const struct report *report, uint32_t row)
{
	const struct profile *profile = report->query->profile;
	const struct thread *thread = &profile->threads.items[row];
	if (!thread->tid)
		return string_copy(row ? "small threads" : "unknown");
	return string_format("%d %s", thread->tid, profile_text(profile, thread->name));
}

static uint64_t *thread_peaks(const struct profile *profile)
{
	uint64_t *bytes = NEW_ARRAY(uint64_t, profile->threads.count);
	for (size_t row = 0; row < profile->threads.count; row++)
		bytes[row] = profile->threads.items[row].peak_bytes;
	return bytes;
}

static char *thread_remark(const struct report *report, uint32_t row, size_t columns)
{
	SCOPED(memory)
	char *title = process_title(report, report->query->profile->threads.items[row].process);
	return page_cut(report->page, title, columns);
}

void print_threads(struct report *report)
{
	static const struct table_kind kind = { "Threads",       "process",    "other thread",
						"other threads", GROUP_THREAD, NULL,
						thread_title,    thread_peaks, thread_remark };
	if (report->options.sections.count || has_threaded_process(report->query))
		print_table(report, &kind);
}

static char *context_title(const struct report *report, uint32_t row)
{
	return row ? context_path(report->query->profile, row) : string_copy("(outside any)");
}

void print_contexts(struct report *report)
{
	static const struct table_kind kind = { "Contexts",    NULL, "other context", "other contexts",
						GROUP_CONTEXT, NULL, context_title,   own_peaks_of_contexts };
	print_table(report, &kind);
}
