/// Prints the report's section on MPI jobs: how the ranks differ, and what each host held.
#include "query/ranks.h"
#include "base/memory.h"
#include "views/text/grid.h"
#include "views/text/sections.h"

enum {
	PLACE_COLUMNS = 48
};

static void add_spread(struct grid *grid, const struct query *query, const struct ranks *ranks,
		       struct spread spread, bool is_bytes)
{
	const uint64_t figures[] = { spread.least, spread.median, spread.most };
	for (size_t i = 0; i < LENGTH(figures); i++)
		grid_cell(grid, "%s%s", query_has_uncertainty(query) ? "~" : "",
			  (is_bytes ? format_size : format_count)(figures[i]).text);
	grid_cell(grid, "%d", ranks->list.items[spread.largest].number);
}

static void print_spreads(struct report *report, const struct ranks *ranks)
{
	const struct query *query = report->query;
	SCOPED(grid) struct grid grid = { report->page, "lr" };
	grid_row(&grid, STYLE_BOLD);
	grid_cell(&grid, "Across %zu ranks (%s)", ranks->list.count, query->metric->name);
	static const char *const headings[] = { "least", "median", "most", "in rank" };
	for (size_t i = 0; i < LENGTH(headings); i++)
		grid_cell(&grid, "%s", headings[i]);

	SCOPED(array) ARRAY(uint64_t) peaks = { 0 };
	ARRAY_EACH(rank, &ranks->list)
		array_add(&peaks, rank->heap_peak_bytes);
	grid_row(&grid, STYLE_PLAIN);
	grid_cell(&grid, "each rank's own heap peak");
	add_spread(&grid, query, ranks, spread_of(peaks.items, peaks.count), true);

	SCOPED(groups) struct groups *places = groups_new(query, GROUP_OWNER, report_limit(report));
	SCOPED(memory) struct spread *spreads = ranks_spreads(ranks, query, places);
	for (size_t i = 0; i < places->top.count; i++) {
		SCOPED(memory)
		char *name = page_fit_label(
			report->page, stacks_label(query->stacks, places->top.items[i].row), PLACE_COLUMNS);
		grid_row(&grid, STYLE_PLAIN);
		grid_cell(&grid, "%s", name);
		add_spread(&grid, query, ranks, spreads[i], query_reading(query, &places->total).is_bytes);
	}
	page_gap(report->page);
	grid_print(&grid);
}

static void print_nodes(struct report *report)
{
	const struct query *query = report->query;
	SCOPED(hosts) struct hosts *hosts = hosts_new(query, report_limit(report));
	if (hosts->list.count + hosts->omitted_count < 2)
		return;
	SCOPED(grid) struct grid grid = { report->page, "lr" };
	grid_row(&grid, STYLE_BOLD);
	grid_cell(&grid, hosts->omitted_count ? "The largest nodes" : "Nodes");
	grid_cell(&grid, "%s", query->metric->name);
	ARRAY_EACH(host, &hosts->list) {
		grid_row(&grid, STYLE_PLAIN);
		grid_cell(&grid, "%s", profile_text(query->profile, host->name));
		grid_cell(&grid, "%s", page_reading(report->page, query_reading(query, &host->value)).text);
	}
	page_gap(report->page);
	grid_print(&grid);
}

void print_ranks(struct report *report)
{
	SCOPED(ranks) struct ranks *ranks = ranks_new(report->query);
	if (ranks->list.count > 1)
		print_spreads(report, ranks);
	print_nodes(report);
}
