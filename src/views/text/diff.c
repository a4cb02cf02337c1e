/// The text of `diff`.
#include "views/text/diff.h"

#include "base/memory.h"
#include "query/caveats.h"
#include "views/text/grid.h"
#include "views/text/holders.h"

#include <inttypes.h>
#include <string.h>

enum {
	LEAST_CALLER_COLUMNS = 12,
	FIGURE_COLUMNS = 36,
};

struct phrase page_change(const struct page *page, struct change change)
{
	struct phrase phrase = { "0" };
	if (change.sign)
		snprintf(phrase.text, sizeof phrase.text, "%c%.90s", change.sign > 0 ? '+' : '-',
			 page_reading(page, change.size).text);
	return phrase;
}

char *diff_fit_callers(const struct page *page, const struct diff *diff, uint32_t node, size_t columns)
{
	char *chain = string_copy("");
	const struct diff_node *nodes = diff->nodes.items;
	for (uint32_t last = nodes[node].function; (node = nodes[node].parent);) {
		const struct label *label = diff_label(diff, node);
		if (label->flags & (LABEL_WRAPPER | LABEL_UNNAMED) || nodes[node].function == last)
			continue;
		last = nodes[node].function;
		size_t used = page_measure(page, chain) + (*chain ? 3 : 0);
		if (used + LESSER(page_measure(page, label->name), (size_t)LEAST_CALLER_COLUMNS) > columns)
			break;
		SCOPED(memory) char *inner = chain, *outer = page_fit_name(page, label->name, columns - used);
		chain = string_format("%s%s%s", inner, *inner ? " < " : "", outer);
	}
	return chain;
}

static void add_figures(struct grid *grid, struct reading old, struct reading new)
{
	grid_cell(grid, "%s", page_reading(grid->page, old).text);
	grid_cell(grid, "%s", page_reading(grid->page, new).text);
	grid_cell(grid, "%s", page_change(grid->page, change_between(old, new)).text);
}

static void add_heading(struct grid *grid, const char *title)
{
	grid_row(grid, STYLE_BOLD);
	grid_cell(grid, "%s", title);
	grid_cell(grid, "old");
	grid_cell(grid, "new");
	grid_cell(grid, "change");
}

static void add_total(struct grid *grid, const struct diff *diff, const struct metric *metric)
{
	struct reading totals[SIDE_COUNT];
	for (int side = 0; side < SIDE_COUNT; side++) {
		struct query query = query_with_metric(diff->sides[side], metric);
		struct value total = query_total(&query);
		totals[side] = query_reading(&query, &total);
	}
	grid_row(grid, STYLE_PLAIN);
	grid_cell(grid, "%s", metric->name);
	add_figures(grid, totals[SIDE_OLD], totals[SIDE_NEW]);
	struct change change = change_between(totals[SIDE_OLD], totals[SIDE_NEW]);
	if (change.size.number / 10 > totals[SIDE_OLD].number && totals[SIDE_OLD].number)
		grid_cell(grid, "%s times",
			  format_count(totals[SIDE_NEW].number / totals[SIDE_OLD].number).text);
	else if (change.sign && totals[SIDE_OLD].number)
		grid_cell(grid, "%s", format_share(change.size.number, totals[SIDE_OLD].number).text);
}

static void print_totals(struct page *page, const struct diff *diff)
{
	SCOPED(grid) struct grid grid = { page, "lr" };
	add_heading(&grid, "Totals");
	for (size_t i = 0; i < metric_count; i++)
		if (diff_has_total(diff, metrics[i]))
			add_total(&grid, diff, metrics[i]);
	page_gap(page);
	grid_print(&grid);
}

/// False if there is nothing to print.
static bool print_direction(struct page *page, const struct diff *diff, int sign, size_t limit)
{
	const struct query *query = diff->sides[SIDE_NEW];
	SCOPED(array) struct weighted_rows rows = { 0 };
	size_t count = diff_rank_functions(diff, sign, limit, &rows);
	if (!count)
		return false;

	SCOPED(grid) struct grid grid = { page, "lrrrl" };
	SCOPED(memory)
	char *title = string_format("%s (%s)", sign > 0 ? "Grew" : "Shrank", query->metric->name);
	add_heading(&grid, title);
	size_t label_columns = GREATER((page->width - FIGURE_COLUMNS) * 3 / 5, 24);
	ARRAY_EACH(row, &rows) {
		const struct diff_function *function = &diff->functions.items[row->row];
		grid_row(&grid, STYLE_PLAIN);
		grid_give(&grid, grid.rows.count - 1, page_fit_label(page, &function->label, label_columns));
		add_figures(&grid, query_reading(query, &function->values[SIDE_OLD]),
			    query_reading(query, &function->values[SIDE_NEW]));
	}
	size_t room = grid_room(&grid);
	SCOPED(memory) uint32_t *main_stacks = diff_main_stacks(diff, sign);
	bool any = false;
	for (size_t i = 0; i < rows.count && room >= LEAST_CALLER_COLUMNS; i++) {
		char *callers = diff_fit_callers(page, diff, main_stacks[rows.items[i].row], room);
		any |= *callers;
		grid_give(&grid, i + 1, callers);
	}
	if (any)
		grid_give(&grid, 0, string_copy("most under"));
	if (count > rows.count) {
		grid_row(&grid, STYLE_DIM);
		grid_cell(&grid, "%s",
			  format_counted(count - rows.count, "other place", "other places").text);
	}
	page_gap(page);
	grid_print(&grid);
	return true;
}

static void print_caveats(struct page *page, const struct diff *diff)
{
	enum {
		MOST_SHOWN = 6
	};
	static const char *const leads[SIDE_COUNT] = { "In the old: ", "In the new: " };
	bool is_one = diff->sides[SIDE_OLD]->profile == diff->sides[SIDE_NEW]->profile;
	size_t shown = 0;
	for (int side = is_one; side < SIDE_COUNT; side++) {
		SCOPED(caveats) struct caveats *caveats = caveats_new(diff->sides[side]);
		for (size_t i = 0; i < LESSER(caveats->count, MOST_SHOWN); i++) {
			if (caveats->items[i].severity == CAVEAT_NOTE)
				continue;
			if (!shown++)
				page_gap(page);
			page_paragraph(page, is_one ? "Not seen: " : leads[side], caveats->items[i].text);
		}
	}
	if (!query_has_uncertainty(diff->sides[SIDE_OLD]) && !query_has_uncertainty(diff->sides[SIDE_NEW]))
		return;
	if (!shown)
		page_gap(page);
	page_paragraph(page, "~ ", "marks an estimate. A change within its own error is not listed.");
}

void diff_print(struct page *page, const struct diff *diff, const char *const titles[SIDE_COUNT],
		size_t limit)
{
	for (int side = 0; side < SIDE_COUNT; side++) {
		SCOPED(memory) char *window = query_describe_window(diff->sides[side]);
		page_print(page, STYLE_BOLD, side == SIDE_OLD ? "Old: " : "New: ");
		page_print(page, STYLE_PLAIN, "%s%s%s", titles[side], *window ? " " : "", window);
		page_end_line(page);
	}
	print_totals(page, diff);
	bool grew = print_direction(page, diff, 1, limit), shrank = print_direction(page, diff, -1, limit);
	if (!grew && !shrank) {
		page_gap(page);
		page_print(page, STYLE_PLAIN, "No function's figure for '%s' changed.",
			   diff->sides[SIDE_NEW]->metric->name);
		page_end_line(page);
	}
	holder_changes_print(page, diff->sides, limit);
	print_caveats(page, diff);
}

void diff_print_folded(const struct diff *diff, FILE *out)
{
	const struct query *query = diff->sides[SIDE_NEW];
	SCOPED(array) struct label_list nodes = { 0 };
	ARRAY_EACH(stack, &diff->stacks) {
		diff_expand(diff, stack->node, &nodes);
		ARRAY_EACH(node, &nodes) {
			SCOPED(memory) char *name = string_copy(diff_label(diff, *node)->name);
			make_printable(name);
			for (char *at = name; (at = strchr(at, ';'));)
				*at = ',';
			fprintf(out, "%s%s", node == nodes.items ? "" : ";", name);
		}
		fprintf(out, " %" PRIu64 " %" PRIu64 "\n",
			query_weight(query, stack->values[SIDE_OLD].amount),
			query_weight(query, stack->values[SIDE_NEW].amount));
	}
}
