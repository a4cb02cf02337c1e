/// Prints the reads and writes that --access counted, for the source lines that allocated most.
#include "query/usage.h"
#include "query/heaviest.h"
#include "views/text/grid.h"
#include "views/text/sections.h"

enum {
	FIGURE_COLUMNS = 70
};

void print_usage(struct report *report)
{
	const struct query *query = report->query;
	struct page *page = report->page;
	if (!query_supports(query, &metric_read))
		return;
	SCOPED(memory) struct usage *usages = usage_of_groups(query, GROUP_OWNER);
	SCOPED(array) struct weighted_rows places = { 0 };
	for (uint32_t row = 0; row < group_count(query, GROUP_OWNER); row++)
		if (usages[row].watched.count)
			array_add(&places, { usages[row].watched.bytes, row });
	keep_heaviest(&places, report_limit(report));

	static const char *const headings[] = {
		"Use by rebuilt code", "asked",           "read", "written", "never read",
		"untouched",           "idle until freed"
	};
	SCOPED(grid) struct grid grid = { page, "lr" };
	grid_row(&grid, STYLE_BOLD);
	for (size_t i = 0; i < LENGTH(headings); i++)
		grid_cell(&grid, "%s", headings[i]);
	ARRAY_EACH(place, &places) {
		const struct usage *usage = &usages[place->row];
		const uint64_t figures[] = { usage->watched.bytes, usage->read_bytes, usage->written_bytes,
					     usage->unread.bytes, usage->untouched.bytes };
		grid_row(&grid, STYLE_PLAIN);
		grid_give(&grid, grid.rows.count - 1,
			  page_fit_label(page, stacks_label(query->stacks, place->row),
					 GREATER(page->width - LESSER(page->width, FIGURE_COLUMNS), 24)));
		for (size_t i = 0; i < LENGTH(figures); i++)
			grid_cell(&grid, "%s", format_size(figures[i]).text);
		grid_cell(&grid, "%s",
			  usage->untouched.count < usage->watched.count
				  ? format_duration(usage_mean_idle_ns(usage)).text
				  : "");
	}
	page_gap(page);
	grid_print(&grid);
}
