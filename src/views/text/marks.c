/// Prints the report's table of marks and snapshots, with what was live at each.
#include "base/memory.h"
#include "query/timeline.h"
#include "views/text/grid.h"
#include "views/text/sections.h"

enum {
	MARKS_PER_TOP_ROW = 4, ///< Marks are what one types next, so more of them are listed.
	NAME_COLUMNS = 40,
};

static struct phrase format_live(const struct report *report, uint64_t bytes)
{
	return page_reading(report->page, recorded_bytes(report->query, bytes));
}

void print_marks(struct report *report)
{
	const struct query *query = report->query;
	const struct profile *profile = query->profile;
	size_t count = 0;
	ARRAY_EACH(moment, &profile->moments)
		count += moment_is_named(moment);
	if (!count)
		return;

	struct query whole = query_with_window(query, window_whole(profile));
	SCOPED(series)
	struct series *series =
		analysis_has_history(query->analysis) ? series_new(&whole, GROUP_ALL, 0) : NULL;
	SCOPED(grid) struct grid grid = { report->page, "lrrr" };
	grid_row(&grid, STYLE_BOLD);
	grid_cell(&grid, "Marks and snapshots");
	grid_cell(&grid, "time");
	grid_cell(&grid, "%s", series ? "live" : "");
	bool has_peaks = profile->run.has_own_peaks && query->resource == RESOURCE_HEAP && !query->filtered;
	grid_cell(&grid, "%s", has_peaks ? "peak until the next" : "");

	for (uint32_t i = 0; i < profile->moments.count; i++) {
		if (!moment_is_named(&profile->moments.items[i]) ||
		    (grid.rows.count - 1) / MARKS_PER_TOP_ROW >= report_limit(report))
			continue;
		SCOPED(memory) char *name = moment_name(profile, i);
		grid_row(&grid, STYLE_PLAIN);
		grid_give(&grid, grid.rows.count - 1, page_cut(report->page, name, NAME_COLUMNS));
		grid_cell(&grid, "%s", format_time(profile, profile->moments.items[i].time).text);
		grid_cell(&grid, "%s", series ? format_live(report, series->bytes[i]).text : "");
		grid_cell(&grid, "%s",
			  has_peaks ? format_live(report, profile->moments.items[i].peak_bytes).text : "");
		count--;
	}
	if (count) {
		grid_row(&grid, STYLE_DIM);
		grid_cell(&grid, "%s more", format_count(count).text);
	}
	page_gap(report->page);
	grid_print(&grid);
}
