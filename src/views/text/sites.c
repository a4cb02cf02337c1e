/// Prints the report's table of the source lines with the largest figures for a metric.
#include "base/memory.h"
#include "query/caveats.h"
#include "query/leaks.h"
#include "query/own_peak.h"
#include "query/ranking.h"
#include "views/text/grid.h"
#include "views/text/sections.h"

#include <string.h>

enum {
	LEAST_CALLER_COLUMNS = 10,
	FIGURE_COLUMNS = 30,
};

char *fit_callers(const struct report *report, const struct callers *callers, size_t room)
{
	static const char arrow[] = " > ";
	const struct page *page = report->page;
	if (room < LEAST_CALLER_COLUMNS)
		return string_copy("");
	if (!callers->labels[0])
		return string_copy(callers->several ? "several callers" : "");

	char *chain =
		page_fit_name(page, stacks_label(report->query->stacks, callers->labels[0])->name, room);
	for (size_t i = 1; i < RANKING_CALLERS && callers->labels[i]; i++) {
		size_t used = page_measure(page, chain) + strlen(arrow);
		const char *name = stacks_label(report->query->stacks, callers->labels[i])->name;
		if (used + LESSER(page_measure(page, name), 2 * (size_t)LEAST_CALLER_COLUMNS) > room)
			break;
		SCOPED(memory) char *outer = page_fit_name(page, name, room - used);
		SCOPED(memory) char *inner = chain;
		chain = string_format("%s%s%s", outer, arrow, inner);
	}
	return chain;
}

static void add_figures(struct grid *grid, const struct query *query, const struct value *value,
			const struct value *total, const struct value *asked)
{
	struct reading reading = query_reading(query, value), other;
	grid_cell(grid, "%s", page_reading(grid->page, reading).text);
	grid_cell(grid, "%s", format_share(reading.number, query_weight(query, total->amount)).text);
	if (asked)
		other = value_bytes(asked);
	grid_cell(grid, "%s",
		  asked || query_other_reading(query, value, &other) ? page_reading(grid->page, other).text
								     : "");
}

static void add_heading(struct grid *grid, const struct query *query, const struct value *total,
			const char *heading)
{
	struct reading other;
	grid_row(grid, STYLE_BOLD);
	grid_cell(grid, "%s", heading);
	grid_cell(grid, "%s", query->metric->name);
	grid_cell(grid, "share");
	if (query->metric == &metric_resident)
		grid_cell(grid, "allocated");
	else if (!query_other_reading(query, total, &other))
		grid_cell(grid, "%s", "");
	else if (other.is_bytes)
		grid_cell(grid, "bytes");
	else if (query_resource(query)->perf_kind)
		grid_cell(grid, "faults");
	else if (query_resource(query)->is_event)
		grid_cell(grid, "calls");
	else
		grid_cell(grid, "%s", query->resource == RESOURCE_HEAP ? "blocks" : "count");
}

void print_ranking_as(struct report *report, const struct query *query, const char *heading)
{
	struct page *page = report->page;
	SCOPED(ranking) struct ranking *ranking = ranking_new(query, report_limit(report));
	const struct groups *places = ranking->places;
	if (!places->top.count)
		return;

	SCOPED(grid) struct grid grid = { page, "lrrrl" };
	size_t figure_columns = places->total.estimated ? FIGURE_COLUMNS * 3 / 2 : FIGURE_COLUMNS;
	size_t label_columns = GREATER((page->width - LESSER(figure_columns, page->width)) * 3 / 5, 24);
	add_heading(&grid, query, &places->total, heading);
	struct query in_full = query_with_metric(query, &metric_asked);
	SCOPED(memory)
	struct value *asked = query->metric == &metric_resident ? groups_values(&in_full, GROUP_OWNER) : NULL;
	ARRAY_EACH(place, &places->top) {
		const struct label *label = stacks_label(query->stacks, place->row);
		grid_row(&grid, STYLE_PLAIN);
		grid_give(&grid, grid.rows.count - 1, page_fit_label(page, label, label_columns));
		add_figures(&grid, query, &place->value, &places->total, asked ? &asked[place->row] : NULL);
		if (asked)
			asked[place->row] = (struct value){ 0 };
	}
	if (places->rest_count) {
		grid_row(&grid, STYLE_DIM);
		grid_cell(&grid, "%s",
			  format_counted(places->rest_count, "other place", "other places").text);
		struct value asked_rest = { 0 };
		for (size_t row = 0; asked && row < group_count(query, GROUP_OWNER); row++)
			value_add(&asked_rest, &asked[row]);
		add_figures(&grid, query, &places->rest, &places->total, asked ? &asked_rest : NULL);
	}

	size_t room = grid_room(&grid);
	bool any = false;
	for (size_t i = 0; i < places->top.count; i++) {
		char *callers = fit_callers(report, &ranking->callers[i], room);
		any |= *callers;
		grid_give(&grid, i + 1, callers);
	}
	if (any)
		grid_give(&grid, 0, string_copy("through"));
	page_gap(page);
	grid_print(&grid);
}

void print_ranking(struct report *report, const struct query *query)
{
	print_ranking_as(report, query, query->metric->heading);
}

void print_main_sites(struct report *report)
{
	print_ranking(report, report->query);
	report->ranked = true;
	const struct query *query = report->query;
	// What a stretch, a process or a context holds at its end, or at the run's peak, may be nothing.
	if (!report->selection->metric && query_supports(query, &metric_own_peak)) {
		struct query own = query_with_metric(query, &metric_own_peak);
		struct report of_own = *report;
		of_own.query = &own;
		if (query_total(&own).amount.bytes != query_total(query).amount.bytes) {
			print_headline(&of_own);
			print_ranking(report, &own);
		}
	}
}

/// Without a size, bytes are calls again. Events are never held.
static bool metric_is_informative(const struct query *query, const struct metric *metric)
{
	const struct resource *resource = &query->profile->resources.items[query->resource];
	if (resource->perf_kind) // Its metrics mostly rank alike.
		return false;
	if (metric == &metric_bytes)
		return resource->sized;
	return !resource->is_event || metric == &metric_calls;
}

void print_sites(struct report *report)
{
	const struct query *query = report->query;
	if (!report->ranked) {
		if (query->window.given)
			print_headline(report);
		print_main_sites(report);
	}
	if (report->selection->metric || query->window.given)
		return;
	for (size_t i = 0; i < metric_count; i++) {
		// Without a moment, what is live is what is unfreed. Leaks have their own section.
		if (metrics[i] == query->metric || metrics[i] == &metric_live || metrics[i] == &metric_lost ||
		    metrics[i] == &metric_own_peak || !metric_is_informative(query, metrics[i]) ||
		    !query_supports(query, metrics[i]))
			continue;
		struct query other = query_with_metric(query, metrics[i]);
		print_ranking(report, &other);
	}
}
