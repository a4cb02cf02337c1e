/// Prints the top-down and bottom-up call trees. Only a fork in the tree indents, so that deep stacks fit the
/// terminal.
#include "base/memory.h"
#include "query/caveats.h"
#include "query/tree.h"
#include "views/text/sections.h"

#include <string.h>

enum {
	BOTTOM_UP_DEPTH = 4,
	CHAIN_HEAD = 1, ///< Frames kept at the start of a long chain,
	CHAIN_TAIL = 4, ///< and at its end.
	LEAST_NAME_COLUMNS = 30,
};

struct level {
	uint32_t end; ///< The row where the branch that opened it ends.
	bool last; ///< No sibling follows that branch.
};

struct printer {
	struct report *report;
	const struct tree *tree;
	size_t figure_columns;
	ARRAY(struct level) levels;
};

static struct phrase format_total(const struct printer *printer, const struct value *value)
{
	return page_reading(printer->report->page, query_reading(printer->report->query, value));
}

static uint64_t weight_of(const struct printer *printer, uint32_t row)
{
	return query_weight(printer->report->query, printer->tree->nodes.items[row].total.amount);
}

/// Prints the figures, which may be NULL, and the lines of the tree. Returns the columns left for a name.
static size_t start_line(struct printer *printer, const struct value *value, bool forks)
{
	struct page *page = printer->report->page;
	struct phrase figure = { "" }, share = { "" };
	if (value) {
		figure = format_total(printer, value);
		share = format_share(query_weight(printer->report->query, value->amount),
				     weight_of(printer, 0));
	}
	page_pad(page, 2 + printer->figure_columns - page_measure(page, figure.text));
	page_print(page, STYLE_PLAIN, "%s %5s  ", figure.text, share.text);

	size_t room = GREATER(page->width, printer->figure_columns + 10 + LEAST_NAME_COLUMNS + 2) -
		      printer->figure_columns - 10;
	size_t count = printer->levels.count, shown = LESSER(count, (room - LEAST_NAME_COLUMNS) / 2);
	for (size_t i = count - shown; i < count; i++) {
		bool last = printer->levels.items[i].last, here = forks && i + 1 == count;
		const char *fork = last ? page_symbol(page, "└ ", "` ") : page_symbol(page, "├ ", "+ ");
		const char *trunk = last ? "  " : page_symbol(page, "│ ", "| ");
		bool hides_more = shown < count && i == count - shown && !here;
		page_print(page, STYLE_DIM, "%s", hides_more ? "< " : here ? fork : trunk);
	}
	return room - 2 * shown;
}

/// Whether a branch that is shown starts at `row`, among those that end at `end`.
static bool is_shown(const struct printer *printer, uint32_t row, uint32_t end)
{
	return row < end && !printer->tree->nodes.items[row].joined_count;
}

static void print_node(struct printer *printer, uint32_t row)
{
	struct page *page = printer->report->page;
	const struct tree_node *node = &printer->tree->nodes.items[row];
	bool last = !is_shown(printer, node->end, printer->tree->nodes.items[node->parent].end);
	bool forks = row != node->parent + 1 || !last;
	if (forks)
		array_add(&printer->levels, { node->end, last });

	size_t room = start_line(printer, &node->total, forks);
	SCOPED(memory)
	char *name = page_fit_label(page, stacks_label(printer->report->query->stacks, node->label), room);
	page_print(page, STYLE_PLAIN, "%s", name);
	page_end_line(page);
}

/// How many rows from `first` on follow each other without a fork, and lose less than the threshold.
static uint32_t chain_length(const struct printer *printer, uint32_t first)
{
	const struct tree_node *nodes = printer->tree->nodes.items;
	double allowed = printer->report->options.threshold * (double)weight_of(printer, 0);
	uint32_t row = first + 1;
	while (is_shown(printer, row, nodes[row - 1].end) &&
	       !is_shown(printer, nodes[row].end, nodes[row - 1].end) &&
	       (double)(weight_of(printer, first) - weight_of(printer, row)) <= allowed)
		row++;
	return row - first;
}

static void print_chain(struct printer *printer, uint32_t first, uint32_t length)
{
	const uint32_t kept = CHAIN_HEAD + CHAIN_TAIL;
	bool long_chain = length > kept + 1 && !printer->report->options.all_frames;
	for (uint32_t i = 0; i < length; i++) {
		if (long_chain && i == CHAIN_HEAD) {
			start_line(printer, NULL, false);
			page_print(printer->report->page, STYLE_DIM, "(%s more frames)",
				   format_count(length - kept).text);
			page_end_line(printer->report->page);
			i = length - CHAIN_TAIL;
		}
		print_node(printer, first + i);
	}
}

static void print_branches(struct printer *printer)
{
	const struct tree *tree = printer->tree;
	for (uint32_t row = 1, length; row < tree->nodes.count; row += length) {
		while (printer->levels.count && printer->levels.items[printer->levels.count - 1].end <= row)
			printer->levels.count--;
		length = chain_length(printer, row);
		if (!tree->nodes.items[row].joined_count)
			print_chain(printer, row, length);
	}
	array_free(&printer->levels);

	const struct query *query = printer->report->query;
	const struct value *stackless = &tree->nodes.items[0].self;
	if (query_weight(query, stackless->amount)) {
		start_line(printer, stackless, false);
		page_print(printer->report->page, STYLE_PLAIN, "%s",
			   stacks_label(query->stacks, LABEL_NO_STACK)->name);
		page_end_line(printer->report->page);
	}
}

static void print_tree(struct report *report, const char *title, struct tree_options options)
{
	const struct query *query = report->query;
	options.lines = report->options.lines;
	options.fold_wrappers = !report->options.all_frames;
	options.threshold = report->options.threshold;
	if (report->options.depth)
		options.max_depth = (uint32_t)LESSER(report->options.depth, UINT32_MAX);
	SCOPED(tree) struct tree *tree = tree_new(query, &options);
	struct printer printer = { report, tree };
	if (!weight_of(&printer, 0))
		return;
	printer.figure_columns =
		page_measure(report->page, format_total(&printer, &tree->nodes.items[0].self).text);
	bool pruned = false;
	ARRAY_EACH(node, &tree->nodes) {
		size_t columns = page_measure(report->page, format_total(&printer, &node->total).text);
		printer.figure_columns = GREATER(printer.figure_columns, columns);
		pruned |= node->joined_count > 0;
	}

	SCOPED(memory) char *window = query_describe_window(query);
	page_gap(report->page);
	page_print(report->page, STYLE_BOLD, "%s: %s%s%s", title, query->metric->name, *window ? " " : "",
		   window);
	if (pruned)
		page_print(report->page, STYLE_DIM, "    branches of %g%% or more", 100 * options.threshold);
	page_end_line(report->page);
	print_branches(&printer);
}

void print_top_down(struct report *report)
{
	print_tree(report, "From callers down", (struct tree_options){ 0 });
}

void print_bottom_up(struct report *report)
{
	print_tree(report,
		   query_resource(report->query)->perf_kind ? "From the samples up" : "From allocations up",
		   (struct tree_options){ .bottom_up = true, .max_depth = BOTTOM_UP_DEPTH });
}
