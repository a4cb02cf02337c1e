/// Prints what keeps the heap alive: the short table of the summary, and the report's tree and lists.
#include "views/text/holders.h"

#include "base/memory.h"
#include "base/text.h"
#include "views/text/grid.h"
#include "views/text/sections.h"

#include <ctype.h>
#include <string.h>

enum {
	SUMMARY_HOLDERS = 5,
	SUMMARY_SHARERS = 2,
	DETAIL_ROWS = 3,
	LEAST_COLUMNS = 14,
	LEAST_NAME_COLUMNS = 7,
	TYPE_COLUMNS = 24,
	GAP_COLUMNS = 2,
	FIGURE_COLUMNS = 22,
};

char *page_fit_path(const struct page *page, const char *path, size_t columns)
{
	if (page_measure(page, path) <= columns || columns < LEAST_COLUMNS)
		return page_cut(page, path, columns);
	SCOPED(memory) char *start = page_cut(page, path, columns / 3);
	const char *end = path;
	while (*end &&
	       ((*end & 0xc0) == 0x80 || page_measure(page, end) > columns - page_measure(page, start)))
		end++;
	return string_format("%s%s", start, end);
}

static char *fit_type(const struct page *page, const struct holder_tree *tree, struct held_share type,
		      size_t columns)
{
	if (!type.row)
		return string_copy("");
	// Words such as "node of" stay, since the name without them is that of another type.
	const char *name = tree->types.items[type.row].name, *rest = name;
	for (const char *at = name; islower((unsigned char)*at) || *at == ' '; at++)
		if (starts_with(at, " of ") || starts_with(at, " with "))
			rest = strchr(at + 1, ' ') + 1;
	SCOPED(memory)
	char *lead = string_format("%s %s %.*s", format_count(type.amount.count).text,
				   page_symbol(page, "×", "x"), (int)(rest - name), name);
	SCOPED(memory)
	char *fitted = page_fit_name(
		page, rest, columns - LESSER(page_measure(page, lead), columns - LEAST_NAME_COLUMNS));
	SCOPED(memory) char *whole = string_format("%s%s", lead, fitted);
	return page_cut(page, whole, columns);
}

/// The line that allocated over half of it, or LABEL_NONE.
static uint32_t main_place(const struct holder_tree *tree, uint32_t holder)
{
	SCOPED(array) struct held_shares places = { 0 };
	holder_tree_places_of(tree, holder, &places);
	return places.count && places.items[0].amount.bytes > tree->holders.items[holder].retained.bytes / 2
		       ? places.items[0].row
		       : LABEL_NONE;
}

static void add_figures(struct grid *grid, const struct holder_tree *tree, uint64_t bytes)
{
	grid_cell(grid, "%s", format_size(bytes).text);
	grid_cell(grid, "%s", format_share(bytes, tree->holders.items[0].retained.bytes).text);
}

/// Adds the columns of the type and the line, to the rows after the heading. `holders` has 0 for one without.
static void add_contents(struct grid *grid, const struct holder_tree *tree, const struct label_list *holders)
{
	size_t room = grid_room(grid);
	// An inspection has no lines, so the types get all the room.
	const size_t type_columns =
		tree->query->profile->run.inspected
			? room
			: GREATER(room / 2,
				  LESSER((size_t)TYPE_COLUMNS, room < 2 * (size_t)LEAST_COLUMNS + GAP_COLUMNS
								       ? room
								       : room - LEAST_COLUMNS - GAP_COLUMNS));
	for (size_t i = 0; i <= holders->count && room >= LEAST_COLUMNS; i++)
		grid_give(grid, i,
			  !i ? string_copy("mostly")
			  : holders->items[i - 1]
				  ? fit_type(grid->page, tree,
					     holder_tree_main_type(tree, holders->items[i - 1]), type_columns)
				  : string_copy(""));
	room = grid_room(grid);
	bool has_place = false;
	for (size_t i = 0; i < holders->count && room >= LEAST_COLUMNS; i++) {
		uint32_t place = holders->items[i] ? main_place(tree, holders->items[i]) : LABEL_NONE;
		has_place |= place > LABEL_NO_STACK;
		if (place > LABEL_NO_STACK)
			grid_give(grid, i + 1,
				  page_fit_label(grid->page, stacks_label(tree->query->stacks, place), room));
	}
	if (has_place)
		grid_give(grid, 0, string_copy("allocated by"));
}

static void begin_table(struct grid *grid, const struct holder_tree *tree, const char *title)
{
	SCOPED(memory) char *when = holder_tree_when(tree);
	grid_row(grid, STYLE_BOLD);
	grid_cell(grid, "%s %s", title, when);
	grid_cell(grid, "heap");
	grid_cell(grid, "share");
}

/// False if there is nothing to say.
static bool print_sharers(struct page *page, const struct holder_row *holder)
{
	if (holder->shared_bytes <= holder->retained.bytes / 10)
		return false;
	SCOPED(memory) char *sharers = join_lines(holder->sharers);
	SCOPED(memory)
	char *text = string_format("%s of %s is also held through %s.",
				   format_size(holder->shared_bytes).text, holder->path, sharers);
	page_paragraph(page, "  ", text);
	return true;
}

static void print_limits(struct page *page, const struct holder_tree *tree)
{
	SCOPED(memory) char *limits = holder_tree_limits(tree);
	if (*limits)
		page_paragraph(page, "  ", limits);
}

void print_holder_summary(struct report *report)
{
	struct page *page = report->page;
	const struct profile *profile = report->query->profile;
	SCOPED(holder_tree) struct holder_tree *tree = holder_tree_of_most(report->query);
	if (!tree && profile->leak_check.wanted_holders && report->options.is_alone) {
		SCOPED(error) struct error *refusal = holder_tree_check(report->query);
		page_gap(page);
		page_paragraph(page, "Holders: ", error_text(refusal));
	}
	if (!tree || !tree->holders.items[0].retained.count)
		return;
	SCOPED(array) struct weighted_rows main = { 0 };
	holder_tree_main(tree, NULL, &main);
	SCOPED(grid) struct grid grid = { page, "lrrl" };
	begin_table(&grid, tree, "What keeps it alive");
	SCOPED(array) struct label_list shown = { 0 };
	const uint64_t whole = tree->holders.items[0].retained.bytes;
	uint64_t rest = whole;
	for (size_t i = 0;
	     i < LESSER(main.count, (size_t)SUMMARY_HOLDERS) && main.items[i].weight >= whole / 100; i++) {
		grid_row(&grid, STYLE_PLAIN);
		grid_give(&grid, i + 1,
			  page_fit_path(page, tree->holders.items[main.items[i].row].path,
					page->width * 2 / 5));
		add_figures(&grid, tree, main.items[i].weight);
		array_add(&shown, main.items[i].row);
		rest -= LESSER(rest, main.items[i].weight);
	}
	if (rest > whole / 100) {
		grid_row(&grid, STYLE_DIM);
		grid_cell(&grid, shown.count ? "smaller holders" : "many small holders");
		add_figures(&grid, tree, rest);
	}
	add_contents(&grid, tree, &shown);
	page_gap(page);
	grid_print(&grid);
	for (size_t i = 0, said = 0; i < shown.count && said < SUMMARY_SHARERS; i++)
		said += print_sharers(page, &tree->holders.items[shown.items[i]]);
	print_limits(page, tree);
}

struct tree_table {
	struct report *report;
	const struct holder_tree *tree;
	struct grid grid;
	struct label_list holders; ///< By row of the grid, after the heading.
	uint64_t least_bytes;
};

static void add_branches(struct tree_table *table, uint32_t holder, size_t depth)
{
	const struct holder_tree *tree = table->tree;
	const struct page *page = table->report->page;
	SCOPED(array) struct weighted_rows children = { 0 };
	holder_tree_children(tree, holder, &children);
	const size_t indent = LESSER(2 * depth, page->width / 5);
	for (size_t i = 0; i < children.count; i++) {
		const struct weighted_row *child = &children.items[i];
		if (child->weight < table->least_bytes &&
		    (depth || i >= report_limit(table->report) || child->weight < table->least_bytes / 10))
			break;
		SCOPED(memory)
		char *step =
			page_fit_path(page, holder_tree_step(tree, child->row), page->width * 2 / 5 - indent);
		grid_row(&table->grid, STYLE_PLAIN);
		grid_cell(&table->grid, "%*s%s%s", (int)indent, "", step,
			  tree->holders.items[child->row].shared_bytes > child->weight / 10 ? " (shared)"
											    : "");
		add_figures(&table->grid, tree, child->weight);
		array_add(&table->holders, child->row);
		if (depth + 1 != table->report->options.depth)
			add_branches(table, child->row, depth + 1);
	}
}

static void print_tree(struct report *report, const struct holder_tree *tree)
{
	struct tree_table table = { report,
				    tree,
				    { report->page, "lrrl" },
				    .least_bytes =
					    saturate_u64(report->options.threshold *
							 (double)tree->holders.items[0].retained.bytes) };
	begin_table(&table.grid, tree, "Holders");
	add_branches(&table, 0, 0);
	add_contents(&table.grid, tree, &table.holders);
	page_gap(report->page);
	grid_print(&table.grid);
	ARRAY_EACH(holder, &table.holders)
		if (tree->holders.items[*holder].retained.bytes >= table.least_bytes)
			print_sharers(report->page, &tree->holders.items[*holder]);
	print_limits(report->page, tree);
	drop_grid(&table.grid);
	array_free(&table.holders);
}

static void add_detail(struct grid *grid, const char *lead, char *name, struct amount amount)
{
	grid_row(grid, STYLE_PLAIN);
	grid_cell(grid, "  %-8s%s", lead, name);
	grid_cell(grid, "%s", format_size(amount.bytes).text);
	grid_cell(grid, "%s", format_count(amount.count).text);
	free(name);
}

static void begin_details(struct grid *grid, const char *title)
{
	grid_row(grid, STYLE_BOLD);
	grid_cell(grid, "%s", title);
	grid_cell(grid, "bytes");
	grid_cell(grid, "blocks");
}

static void add_subject(struct grid *grid, char *name, struct amount amount)
{
	grid_row(grid, STYLE_PLAIN);
	grid_give(grid, grid->rows.count - 1, name);
	grid_cell(grid, "%s", format_size(amount.bytes).text);
	grid_cell(grid, "%s", format_count(amount.count).text);
}

static bool is_detail(const struct held_shares *shares, size_t index)
{
	return index < LESSER(shares->count, (size_t)DETAIL_ROWS) &&
	       shares->items[index].amount.bytes >= shares->items[0].amount.bytes / 50;
}

static void print_contents(struct report *report, const struct holder_tree *tree)
{
	struct page *page = report->page;
	const size_t columns = GREATER(page->width * 3 / 4, (size_t)2 * FIGURE_COLUMNS) - FIGURE_COLUMNS;
	SCOPED(array) struct weighted_rows main = { 0 };
	holder_tree_main(tree, NULL, &main);
	SCOPED(grid) struct grid grid = { page, "lr" };
	begin_details(&grid, "What each holder has");
	for (size_t i = 0; i < LESSER(main.count, report_limit(report)) &&
			   main.items[i].weight >= main.items[0].weight / 100;
	     i++) {
		const struct holder_row *holder = &tree->holders.items[main.items[i].row];
		SCOPED(memory) char *path = page_fit_path(page, holder->path, columns);
		add_subject(&grid,
			    *holder->file
				    ? string_format("%s  %s:%u", path, basename(holder->file), holder->line)
				    : TAKE(path),
			    holder->retained);
		SCOPED(array) struct held_shares types = { 0 }, places = { 0 };
		holder_tree_types_of(tree, main.items[i].row, &types);
		holder_tree_places_of(tree, main.items[i].row, &places);
		for (size_t j = 0; is_detail(&types, j); j++)
			add_detail(&grid, j ? "" : "types",
				   page_fit_name(page, tree->types.items[types.items[j].row].name, columns),
				   types.items[j].amount);
		for (size_t j = 0; is_detail(&places, j) && places.items[j].row != LABEL_NO_STACK; j++)
			add_detail(&grid, j ? "" : "from",
				   page_fit_label(page,
						  stacks_label(tree->query->stacks, places.items[j].row),
						  columns),
				   places.items[j].amount);
	}
	page_gap(page);
	grid_print(&grid);
}

static void print_way_back(struct report *report, const struct holder_tree *tree)
{
	struct page *page = report->page;
	const size_t columns = GREATER(page->width * 3 / 4, (size_t)2 * FIGURE_COLUMNS) - FIGURE_COLUMNS;
	SCOPED(array) struct held_shares places = { 0 };
	holder_tree_places_of(tree, 0, &places);
	SCOPED(grid) struct grid grid = { page, "lr" };
	begin_details(&grid, "Who holds what each line allocated");
	for (size_t i = 0; i < LESSER(places.count, report_limit(report)) &&
			   places.items[i].amount.bytes >= tree->holders.items[0].retained.bytes / 100;
	     i++) {
		if (places.items[i].row == LABEL_NO_STACK)
			continue;
		add_subject(
			&grid,
			page_fit_label(page, stacks_label(tree->query->stacks, places.items[i].row), columns),
			places.items[i].amount);
		SCOPED(array) struct held_shares holders = { 0 };
		holder_tree_holders_of_place(tree, places.items[i].row, &holders);
		for (size_t j = 0; is_detail(&holders, j); j++)
			add_detail(
				&grid, j ? "" : "held by",
				page_fit_path(page, tree->holders.items[holders.items[j].row].path, columns),
				holders.items[j].amount);
	}
	if (grid.rows.count < 2)
		return;
	page_gap(page);
	grid_print(&grid);
}

struct holder_tree *report_holder_tree(struct report *report, const char *lead)
{
	struct holder_tree *tree = holder_tree_of_most(report->query);
	if (!tree && report->options.sections.count) {
		SCOPED(error) struct error *refusal = holder_tree_check(report->query);
		SCOPED(memory) char *text = string_format("%s.", error_text(refusal));
		page_paragraph(report->page, lead, text);
	}
	return tree;
}

void print_holder_tree(struct report *report)
{
	SCOPED(holder_tree) struct holder_tree *tree = report_holder_tree(report, "Holders: ");
	if (!tree)
		return;
	print_tree(report, tree);
	print_contents(report, tree);
	print_way_back(report, tree);
}
