/// Draws memory over time in the terminal, as a sparkline and as a graph.
#include "base/memory.h"
#include "query/timeline.h"
#include "views/text/sections.h"

#include <math.h>
#include <string.h>

enum {
	GRAPH_ROWS = 8,
	MAX_GRAPH_COLUMNS = 96,
	EIGHTHS = 8,
};

static const char *bar(const struct page *page, size_t eighths)
{
	static const char *const blocks[] = { " ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	static const char *const letters[] = { " ", "_", ".", ":", "-", "=", "+", "*", "#" };
	return page_symbol(page, blocks[eighths], letters[eighths]);
}

/// Rounds up, so that only 0 is drawn as an empty bar.
static size_t scale(uint64_t bytes, uint64_t most_bytes, size_t steps)
{
	return LESSER(saturate_u64(ceil(share_of(bytes, most_bytes) * (double)steps)), steps);
}

static void print_bars(struct page *page, const uint64_t *bytes, size_t count, uint64_t most_bytes)
{
	page_pad(page, 4);
	SCOPED(array) struct buffer line = { 0 };
	for (size_t i = 0; i < count; i++) {
		size_t eighths = scale(bytes[i], most_bytes, EIGHTHS);
		const char *glyph = bar(page, GREATER(eighths, 1));
		buffer_add(&line, glyph, strlen(glyph));
	}
	page_print(page, STYLE_CYAN, "%.*s", (int)line.count, (const char *)line.items);
}

void print_sparkline(struct report *report, size_t columns)
{
	// A selection's own line would cost a pass over all cells, which the graph spends anyway.
	if (report->query->filtered)
		return;
	SCOPED(timeline) struct timeline *timeline = timeline_new(report->query, columns);
	if (timeline && timeline->most_live_bytes)
		print_bars(report->page, timeline->live_bytes, columns, timeline->most_live_bytes);
}

void print_resident_sparkline(struct report *report, size_t columns)
{
	struct query of_heap = *report->query;
	of_heap.resource = RESOURCE_HEAP;
	SCOPED(timeline) struct timeline *timeline = timeline_new(&of_heap, columns);
	if (timeline && timeline->most_resident_bytes)
		print_bars(report->page, timeline->resident_bytes, columns, timeline->most_resident_bytes);
}

struct graph {
	struct page *page;
	const struct query *query;
	const struct timeline *timeline;
	uint64_t top_bytes;
	int axis_columns;
};

static struct phrase format_level(const struct graph *graph, uint64_t bytes)
{
	struct reading reading = resource_peak(graph->query);
	bool rough = graph->timeline->from_moments && graph->query->has_coarse_sites;
	return page_reading(graph->page, (struct reading){ .number = bytes,
							   .estimated = reading.estimated || rough,
							   .is_bytes = reading.is_bytes });
}

static void print_graph_row(const struct graph *graph, size_t row)
{
	const struct timeline *timeline = graph->timeline;
	struct page *page = graph->page;
	bool labelled = row == GRAPH_ROWS - 1 || row == GRAPH_ROWS / 2 - 1;
	uint64_t level = row == GRAPH_ROWS - 1 ? graph->top_bytes : graph->top_bytes / 2;
	page_print(page, STYLE_PLAIN, "%*s %s", graph->axis_columns,
		   labelled ? format_level(graph, level).text : "",
		   labelled ? page_symbol(page, "┤", "+") : page_symbol(page, "│", "|"));

	SCOPED(array) struct buffer line = { 0 };
	size_t inked = 0;
	for (size_t i = 0; i < timeline->count; i++) {
		size_t height =
			scale(timeline->live_bytes[i], graph->top_bytes, (size_t)GRAPH_ROWS * EIGHTHS);
		size_t eighths = LESSER(height - LESSER(height, row * EIGHTHS), EIGHTHS);
		const char *glyph = page->unicode ? bar(page, eighths)
				    : eighths > 4 ? "#"
				    : eighths     ? "_"
						  : " ";
		if (!eighths && timeline->resident_bytes &&
		    scale(timeline->resident_bytes[i], graph->top_bytes, GRAPH_ROWS) == row + 1)
			glyph = page_symbol(page, "·", ".");
		buffer_add(&line, glyph, strlen(glyph));
		inked = *glyph == ' ' ? inked : line.count;
	}
	page_print(page, STYLE_CYAN, "%.*s", (int)inked, (const char *)line.items);
	page_end_line(page);
}

static void print_time_axis(const struct graph *graph)
{
	const struct timeline *timeline = graph->timeline;
	const struct profile *profile = graph->query->profile;
	struct page *page = graph->page;
	SCOPED(memory) bool *marked = NEW_ARRAY(bool, timeline->count);
	ARRAY_EACH(moment, &profile->moments)
		if (moment_is_named(moment) && moment->time >= timeline->start_time &&
		    moment->time <= timeline->end_time)
			marked[timeline_stretch(timeline, moment->time)] = true;

	page_print(page, STYLE_PLAIN, "%*s %s", graph->axis_columns, "0", page_symbol(page, "└", "+"));
	for (size_t i = 0; i < timeline->count; i++)
		page_print(page, STYLE_PLAIN, "%s",
			   marked[i] ? page_symbol(page, "┴", "^") : page_symbol(page, "─", "-"));
	page_end_line(page);

	struct figure start = format_time(profile, timeline->start_time);
	size_t rest = timeline->count - LESSER(strlen(start.text), timeline->count);
	page_print(page, STYLE_PLAIN, "%*s  %s%*s", graph->axis_columns, "", start.text, (int)rest,
		   format_time(profile, timeline->end_time).text);
	page_end_line(page);
}

void print_graph(struct report *report)
{
	struct graph graph = { report->page, report->query, .axis_columns = 12 };
	size_t columns = LESSER(report->page->width - (size_t)graph.axis_columns - 2, MAX_GRAPH_COLUMNS);
	SCOPED(timeline) struct timeline *timeline = timeline_new(report->query, columns);
	if (!timeline || !timeline->most_live_bytes)
		return;
	graph.timeline = timeline;
	graph.top_bytes = GREATER(timeline->most_live_bytes, timeline->most_resident_bytes);

	page_gap(graph.page);
	page_print(graph.page, STYLE_BOLD, "%s over time", graph.query->resource ? "In use" : "Heap");
	if (timeline->from_moments)
		page_print(graph.page, STYLE_DIM, "    read at %s only",
			   format_counted(graph.query->profile->moments.count, "moment", "moments").text);
	if (timeline->resident_bytes)
		page_print(graph.page, STYLE_DIM, "    %s is resident memory, up to %s",
			   page_symbol(graph.page, "·", "."),
			   format_size(timeline->most_resident_bytes).text);
	page_end_line(graph.page);
	for (size_t row = GRAPH_ROWS; row--;)
		print_graph_row(&graph, row);
	print_time_axis(&graph);
}
