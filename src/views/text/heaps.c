/// Prints the report's sections on resident memory: its division by cause, its graph over time, and a map of
/// each heap.
#include "base/memory.h"
#include "query/caveats.h"
#include "query/resident.h"
#include "views/text/grid.h"
#include "views/text/sections.h"

#include <inttypes.h>

enum {
	COMMAND_COLUMNS = 36,
	COURSE_ROWS = 8,
	MAP_COLUMNS = 64,
	MAP_ROWS = 4,
	MAX_MAPS = 4,
};

/// In a shorter report, heaps with less than this are left out.
#define NOTABLE_BYTES MIB

static const char *size_or_dash(struct figure *figure, uint64_t bytes)
{
	*figure = format_size(bytes);
	return bytes ? figure->text : "-";
}

static void add_sizes(struct grid *grid, const uint64_t *sizes, size_t count)
{
	struct figure figure;
	for (size_t i = 0; i < count; i++)
		grid_cell(grid, "%s", size_or_dash(&figure, sizes[i]));
}

static void add_headings(struct grid *grid, const char *const *headings, size_t count)
{
	grid_row(grid, STYLE_BOLD);
	for (size_t i = 0; i < count; i++)
		grid_cell(grid, "%s", headings[i]);
}

static void print_process_ledgers(struct report *report, const struct ledger_sum *ledgers)
{
	static const char *const headings[] = { "Each one's share", "pid", "resident", "live", "kept",
						"own peak" };
	const struct profile *profile = report->query->profile;
	SCOPED(grid) struct grid grid = { report->page, "lr" };
	add_headings(&grid, headings, LENGTH(headings));
	for (size_t i = 0; i < LESSER(ledgers->rows.count, report_limit(report)); i++) {
		const struct ledger *ledger = &profile->ledgers.items[ledgers->rows.items[i]];
		const struct process *process = &profile->processes.items[ledger->process];
		grid_row(&grid, STYLE_PLAIN);
		grid_give(&grid, i + 1,
			  page_fit_command(report->page, profile_text(profile, process->command),
					   LESSER((size_t)COMMAND_COLUMNS, report->page->width / 3)));
		grid_cell(&grid, "%d", process->pid);
		uint64_t sizes[] = { ledger_total(ledger), ledger->live, ledger->kept,
				     process->resident_peak_bytes };
		add_sizes(&grid, sizes, LENGTH(sizes));
	}
	page_gap(report->page);
	grid_print(&grid);
}

static void print_rss_over_time(struct report *report)
{
	static const char *const headings[] = { "From", "PSS", "RSS", "virtual", "swap", "system has" };
	const struct profile *profile = report->query->profile;
	SCOPED(array) struct sample_list samples = { 0 };
	resident_series(profile, COURSE_ROWS, &samples);
	if (samples.count < 2 || report->query->filtered)
		return;
	SCOPED(grid) struct grid grid = { report->page, "lr" };
	add_headings(&grid, headings, LENGTH(headings));
	ARRAY_EACH(sample, &samples) {
		grid_row(&grid, STYLE_PLAIN);
		grid_cell(&grid, "%s", format_time(profile, sample->time).text);
		uint64_t sizes[] = { sample->pss_bytes, sample->rss_bytes, sample->virtual_bytes,
				     sample->swap_bytes, sample->available_bytes };
		add_sizes(&grid, sizes, LENGTH(sizes));
	}
	page_gap(report->page);
	grid_print(&grid);
}

void print_resident(struct report *report)
{
	const struct query *query = report->query;
	SCOPED(ledger_sum) struct ledger_sum ledgers = { 0 };
	if (!ledger_sum_at_window(query, &ledgers) &&
	    (query->window.given || !ledger_sum_at_end(query, &ledgers)))
		return;
	static const char *const headings[] = {
		[OCCASION_PEAK] = "at peak", [OCCASION_END] = "at end", [OCCASION_MOMENT] = "then"
	};
	print_ledger(report, &ledgers, query->profile->run.inspected ? "RAM" : headings[ledgers.sum.occasion],
		     true);
	if (ledgers.rows.count > 1)
		print_process_ledgers(report, &ledgers);
	print_rss_over_time(report);
	if (query->profile->rss_summary.limit_bytes) {
		page_gap(report->page);
		page_print(report->page, STYLE_PLAIN, "The cgroup's limit is %s.",
			   format_size(query->profile->rss_summary.limit_bytes).text);
		page_end_line(report->page);
	}
}

static char glyph_of(const struct tile *tile, uint64_t tile_bytes)
{
	uint64_t resident_bytes = tile->used_bytes + tile->kept_bytes;
	if (resident_bytes <= tile_bytes / 16)
		return '.';
	if (tile->kept_bytes <= resident_bytes / 4)
		return '#';
	if (tile->used_bytes > resident_bytes / 4)
		return '+';
	return tile->used_bytes ? 'o' : '-';
}

static void print_map(struct report *report, const struct heap *heap)
{
	struct page *page = report->page;
	const struct profile *profile = report->query->profile;
	size_t columns = LESSER((size_t)MAP_COLUMNS, page->width - 2), count = columns * MAP_ROWS;
	uint64_t tile_bytes;
	SCOPED(memory) struct tile *tiles = heap_tiles(profile, heap, &count, &tile_bytes);
	uint32_t process = profile->ledgers.items[heap->ledger].process;
	SCOPED(memory) char *name = process_name(profile, process);
	SCOPED(memory)
	char *trim = heap->kind == HEAP_OTHER ? string_copy("")
					      : string_format(", of which malloc_trim would return %s",
							      format_size(heap->returnable_bytes).text);
	SCOPED(memory)
	char *title = string_format(
		"The %s of %s (%d) at 0x%" PRIx64 ": %s in use, %s freed but resident%s. Each sign is %s.",
		heap_kind_names[heap->kind].text, name, profile->processes.items[process].pid, heap->start,
		format_size(heap->used_bytes).text, format_size(heap->kept_bytes).text, trim,
		format_size(tile_bytes).text);
	page_gap(page);
	page_paragraph(page, "", title);
	for (size_t first = 0; first < count; first += columns) {
		char line[MAP_COLUMNS + 1] = "";
		for (size_t i = first; i < LESSER(first + columns, count); i++)
			line[i - first] = glyph_of(&tiles[i], tile_bytes);
		page_print(page, STYLE_CYAN, "  %s", line);
		page_end_line(page);
	}
}

void print_heaps(struct report *report)
{
	const struct query *query = report->query;
	SCOPED(ledger_sum) struct ledger_sum ledgers = { 0 };
	bool is_at_end = !query->window.given && ledger_sum_at_end(query, &ledgers);
	if (!is_at_end && !ledger_sum_at_window(query, &ledgers))
		return;
	SCOPED(array) struct heap_list heaps = { 0 };
	ledger_sum_heaps(query, &ledgers, &heaps);
	bool is_asked = report->options.sections.count;
	size_t count = LESSER(heaps.count, is_asked ? report_limit(report) : (size_t)MAX_MAPS);
	while (!is_asked && count &&
	       heaps.items[count - 1]->used_bytes + heaps.items[count - 1]->kept_bytes < NOTABLE_BYTES)
		count--;
	if (!count)
		return;
	SCOPED(memory) char *when = query_describe_window(query);
	page_gap(report->page);
	page_print(report->page, STYLE_BOLD, "Heaps %s",
		   *when                           ? when
		   : query->profile->run.inspected ? "at the inspection"
		   : is_at_end                     ? "at the end"
						   : "at the peak");
	page_end_line(report->page);
	page_paragraph(report->page, "  ",
		       "# in use, + partly, o freed but pinned by a few blocks, - freed, . not resident");
	for (size_t i = 0; i < count; i++)
		print_map(report, heaps.items[i]);
}
