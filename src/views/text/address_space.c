/// Prints the report's sections on mappings, thread stacks, global variables and the states of pages.
#include "query/address_space.h"

#include "base/memory.h"
#include "base/units.h"
#include "views/text/grid.h"
#include "views/text/sections.h"

#include <inttypes.h>

enum {
	MAX_DETAILED_THREADS = 3,
	LEAST_NAME_COLUMNS = 16,
	MAP_COLUMNS = 32,
};

static void add_heading(struct grid *grid, const char *const *titles)
{
	grid_row(grid, STYLE_BOLD);
	for (; *titles; titles++)
		grid_cell(grid, "%s", *titles);
}

#define HEADING(grid, ...) add_heading(grid, (const char *const[]){ __VA_ARGS__, NULL })

static void add_size(struct grid *grid, uint64_t bytes, bool is_known)
{
	grid_cell(grid, "%s", is_known ? format_size(bytes).text : "?");
}

/// Ends a table that shows only its first rows.
static void finish(struct report *report, struct grid *grid, size_t row_count)
{
	if (row_count > report_limit(report)) {
		grid_row(grid, STYLE_DIM);
		grid_cell(grid, "%s more", format_count(row_count - report_limit(report)).text);
	}
	page_gap(report->page);
	grid_print(grid);
}

/// Only for a section that was asked for by name.
static void say_missing(struct report *report, const char *what, const char *tracker)
{
	if (!report->options.sections.count)
		return;
	SCOPED(memory)
	char *text = string_format("This profile has no %s. 'heaptally run --track memory,%s' records them.",
				   what, tracker);
	page_gap(report->page);
	page_paragraph(report->page, "", text);
}

static size_t name_columns(const struct report *report, size_t other_columns)
{
	size_t width = report->page->width;
	return GREATER(width - LESSER(width, other_columns), LEAST_NAME_COLUMNS);
}

void print_mappings(struct report *report)
{
	struct mapping_kinds totals;
	if (!mapping_kinds_of(report->query, &totals)) {
		say_missing(report, "mappings", "mapping");
		return;
	}
	SCOPED(grid) struct grid grid = { report->page, "lr" };
	HEADING(&grid, "Mappings", "calls", "at their peak", "unfreed",
		totals.has_resident ? "reserved*" : "", totals.has_resident ? "resident*" : "");
	for (const struct mapping_totals *kind = totals.kinds; kind < totals.kinds + LENGTH(totals.kinds);
	     kind++) {
		grid_row(&grid, STYLE_PLAIN);
		grid_cell(&grid, "%s", kind->text);
		grid_cell(&grid, "%s", format_count(kind->made.count).text);
		add_size(&grid, kind->peak_bytes, true);
		add_size(&grid, kind->unfreed_bytes, true);
		if (totals.has_resident) {
			add_size(&grid, kind->reserved_bytes, true);
			add_size(&grid, kind->resident_bytes, true);
		}
	}
	finish(report, &grid, 0);
	if (totals.has_resident)
		page_paragraph(report->page, "  * ", "at the resident peak");
}

static char *thread_title(const struct report *report, uint32_t row)
{
	const struct profile *profile = report->query->profile;
	const struct thread *thread = &profile->threads.items[row];
	return string_format("%.16s (%d)", profile_text(profile, thread->name), thread->tid);
}

static void print_deepest_stack(struct report *report, uint32_t row)
{
	const struct thread *thread = &report->query->profile->threads.items[row];
	SCOPED(array) struct frames_list functions = { 0 };
	thread_deepest_stack(report->query, row, true, &functions);
	if (!functions.count)
		return;
	SCOPED(memory)
	char *title = thread_title(report, row), *heading = string_format("Deepest stack of %s", title);
	SCOPED(grid) struct grid grid = { report->page, "lr" };
	HEADING(&grid, heading, "bytes", "frames", "each");
	for (size_t i = 0; i < LESSER(functions.count, report_limit(report)); i++) {
		const struct function_frames *function = &functions.items[i];
		grid_row(&grid, STYLE_PLAIN);
		grid_give(&grid, i + 1,
			  page_fit_label(report->page, stacks_label(report->query->stacks, function->label),
					 name_columns(report, 36)));
		add_size(&grid, function->bytes, true);
		grid_cell(&grid, "%s", format_count(function->count).text);
		grid_cell(&grid, "%s B", format_count(function->bytes / GREATER(function->count, 1)).text);
	}
	finish(report, &grid, functions.count);
	if (!thread->stack_instrumented)
		page_paragraph(report->page, "  ",
			       "It is the deepest at which the thread allocated. In code built with "
			       "-finstrument-functions, every call is seen.");
}

void print_stacks(struct report *report)
{
	SCOPED(array) struct row_list rows = { 0 };
	threads_by_stack_depth(report->query, &rows);
	if (!rows.count) {
		say_missing(report, "measurements of stacks", "stack");
		return;
	}
	SCOPED(grid) struct grid grid = { report->page, "lr" };
	HEADING(&grid, "Stacks", "deepest", "resident", "frames seen", "limit");
	for (size_t i = 0; i < LESSER(rows.count, report_limit(report)); i++) {
		const struct thread *thread = &report->query->profile->threads.items[rows.items[i]];
		grid_row(&grid, STYLE_PLAIN);
		grid_give(&grid, i + 1, thread_title(report, rows.items[i]));
		grid_cell(&grid, "%s%s", thread->stack_touched_bytes ? "" : "at least ",
			  format_size(thread_stack_depth(thread)).text);
		add_size(&grid, thread->stack_resident_bytes, thread->stack_resident_bytes);
		add_size(&grid, thread->stack_seen_bytes, true);
		grid_cell(&grid, "%s",
			  thread->stack_limit_bytes ? format_size(thread->stack_limit_bytes).text : "none");
	}
	finish(report, &grid, rows.count);
	for (size_t i = 0; i < LESSER(rows.count, MAX_DETAILED_THREADS); i++)
		print_deepest_stack(report, rows.items[i]);
}

static const char *module_name(const struct profile *profile, uint32_t module)
{
	return basename(profile_text(profile, profile->modules.items[module].path));
}

static bool is_measured(const struct profile *profile, uint32_t module)
{
	ARRAY_EACH(segment, &profile->data_segments)
		if (segment->module == module)
			return segment->measured;
	return false;
}

static void print_variables(struct report *report)
{
	const struct profile *profile = report->query->profile;
	SCOPED(array) struct row_list rows = { 0 };
	variables_by_size(profile, 0, &rows);
	SCOPED(grid) struct grid grid = { report->page, "lrrl" };
	HEADING(&grid, "Largest variables", "size", "resident");
	for (size_t i = 0; i < LESSER(rows.count, report_limit(report)); i++) {
		const struct variable *variable = &profile->variables.items[rows.items[i]];
		struct label label = { profile_text(profile, variable->name),
				       profile_text(profile, variable->file),
				       module_name(profile, variable->module), variable->line };
		grid_row(&grid, STYLE_PLAIN);
		grid_give(&grid, i + 1, page_fit_label(report->page, &label, name_columns(report, 38)));
		add_size(&grid, variable->bytes, true);
		add_size(&grid, variable->resident_bytes,
			 variable->is_thread_local || is_measured(profile, variable->module));
		grid_cell(&grid, "%s", variable->is_thread_local ? "per thread" : "");
	}
	if (rows.count)
		finish(report, &grid, rows.count);
}

void print_globals(struct report *report)
{
	const struct profile *profile = report->query->profile;
	SCOPED(array) struct row_list rows = { 0 };
	data_segments_by_size(profile, &rows);
	if (!rows.count) {
		say_missing(report, "global variables", "globals");
		return;
	}
	SCOPED(grid) struct grid grid = { report->page, "lr" };
	HEADING(&grid, "Global variables", "size", "resident", "per thread");
	for (size_t i = 0; i < LESSER(rows.count, report_limit(report)); i++) {
		const struct data_segment *segment = &profile->data_segments.items[rows.items[i]];
		grid_row(&grid, STYLE_PLAIN);
		grid_give(&grid, i + 1,
			  page_cut(report->page, module_name(profile, segment->module),
				   name_columns(report, 38)));
		add_size(&grid, segment->bytes, true);
		add_size(&grid, module_resident_data(profile, segment->module), segment->measured);
		add_size(&grid, segment->thread_local_bytes, true);
	}
	finish(report, &grid, rows.count);
	print_variables(report);
}

static const char state_letters[PAGE_STATE_COUNT] = {
	[PAGE_STATE_ABSENT] = '.', [PAGE_STATE_WRITTEN] = '#', [PAGE_STATE_ZEROED] = '0',
	[PAGE_STATE_FORKED] = 'c', [PAGE_STATE_FILE] = 'f',    [PAGE_STATE_SWAPPED] = 'S',
};

static uint64_t present_bytes(const struct area_pages *pages)
{
	return pages->area->bytes - pages->bytes[PAGE_STATE_ABSENT];
}

static int compare_areas(const void *left, const void *right)
{
	const struct area_pages *a = left, *b = right;
	int order = COMPARE(present_bytes(b), present_bytes(a));
	return order ? order : COMPARE(a->area->start, b->area->start);
}

static void add_map(struct grid *grid, const struct area_pages *pages)
{
	const uint64_t least_page_bytes = 4 * KIB;
	uint64_t piece_bytes =
		(pages->area->bytes / least_page_bytes + MAP_COLUMNS - 1) / MAP_COLUMNS * least_page_bytes;
	size_t count = piece_bytes ? LESSER((pages->area->bytes - 1) / piece_bytes + 1, MAP_COLUMNS) : 0;
	uint8_t states[MAP_COLUMNS];
	char letters[MAP_COLUMNS + 1] = "";
	area_piece_states(pages, piece_bytes, count, states);
	for (size_t i = 0; i < count; i++)
		letters[i] = state_letters[states[i]];
	grid_cell(grid, "%s", letters);
}

static void print_page_dump(struct report *report, uint32_t row)
{
	const struct profile *profile = report->query->profile;
	const struct page_dump *dump = &profile->page_dumps.items[row];
	SCOPED(array) struct area_list areas = { 0 };
	page_dump_areas(profile, row, &areas);
	array_sort(&areas, compare_areas);
	SCOPED(memory)
	char *command = page_fit_command(report->page, profile_text(profile, dump->command), 24);
	SCOPED(grid) struct grid grid = { report->page, "lrrl" };
	SCOPED(memory) char *title = string_format("Pages of %d", dump->pid);
	HEADING(&grid, title, "size", "in use", command);
	uint64_t totals[PAGE_STATE_COUNT] = { 0 };
	ARRAY_EACH(pages, &areas) {
		for (int state = 0; state < PAGE_STATE_COUNT; state++)
			totals[state] += pages->bytes[state];
		if (grid.rows.count > report_limit(report))
			continue;
		const char *name = basename(profile_text(profile, pages->area->name));
		SCOPED(memory)
		char *cut = page_cut(report->page, name, name_columns(report, 30 + MAP_COLUMNS));
		grid_row(&grid, STYLE_PLAIN);
		if (*name)
			grid_cell(&grid, "%s %s", profile_text(profile, pages->area->permissions), cut);
		else
			grid_cell(&grid, "%s %" PRIx64, profile_text(profile, pages->area->permissions),
				  pages->area->start);
		add_size(&grid, pages->area->bytes, true);
		add_size(&grid, present_bytes(pages), true);
		add_map(&grid, pages);
	}
	finish(report, &grid, areas.count);

	SCOPED(memory) char *key = string_copy("");
	for (int state = 0; state < PAGE_STATE_COUNT; state++) {
		SCOPED(memory) char *before = key;
		key = totals[state] ? string_format("%s%s%c %s %s", before, *before ? ", " : "",
						    state_letters[state], page_state_names[state],
						    format_size(totals[state]).text)
				    : string_copy(before);
	}
	page_paragraph(report->page, "  ", key);
}

void print_pagemap(struct report *report)
{
	SCOPED(array) struct row_list rows = { 0 };
	page_dumps_select(report->query, &rows);
	if (!rows.count)
		say_missing(report, "states of pages for these processes and this moment", "pagemap");
	for (size_t i = 0; i < LESSER(rows.count, report_limit(report)); i++)
		print_page_dump(report, rows.items[i]);
}

void print_tracked_address_space(struct report *report)
{
	const struct profile *profile = report->query->profile;
	struct report brief = *report;
	brief.options.sections.count = 0;
	if (!report->options.is_alone)
		return;
	print_mappings(&brief);
	print_stacks(&brief);
	if (profile->data_segments.count && profile->data_segments.items[0].in_full)
		print_globals(&brief);
	print_pagemap(&brief);
}
