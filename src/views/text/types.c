/// Prints the report's table of the types of the heap's blocks.
#include "base/memory.h"
#include "query/holder_contents.h"
#include "views/text/grid.h"
#include "views/text/sections.h"

enum {
	FIGURE_COLUMNS = 52
};

static void add_type(struct grid *grid, const struct holder_tree *tree, const struct type_row *type)
{
	static const char *const sources[EVIDENCE_COUNT] = { "its content", "its stack", "debug information",
							     "its vtable", "the runtime" };
	const struct page *page = grid->page;
	grid_row(grid, STYLE_PLAIN);
	grid_give(grid, grid->rows.count - 1,
		  page_fit_name(page, type->name, GREATER(page->width, (size_t)80) - FIGURE_COLUMNS));
	grid_cell(grid, "%s", format_size(type->amount.bytes).text);
	grid_cell(grid, "%s", format_count(type->amount.count).text);
	grid_cell(grid, "%s", tree->is_narrowed ? "" : format_size(type->retained_bytes).text);
	grid_cell(grid, "%s", sources[type->evidence]);
}

void print_types(struct report *report)
{
	struct page *page = report->page;
	SCOPED(holder_tree) struct holder_tree *tree = report_holder_tree(report, "Types: ");
	if (!tree)
		return;
	// A small object that keeps a large buffer matters as much as the buffer.
	SCOPED(array) struct weighted_rows rows = { 0 };
	holder_tree_rank_types(tree, &rows);
	ARRAY_EACH(row, &rows)
		row->weight = GREATER(row->weight, tree->types.items[row->row].retained_bytes);
	size_t dropped_count = keep_heaviest(&rows, report_limit(report));

	SCOPED(memory) char *when = holder_tree_when(tree), *limits = holder_tree_limits(tree);
	SCOPED(grid) struct grid grid = { page, "lrrrl" };
	grid_row(&grid, STYLE_BOLD);
	grid_cell(&grid, "Types %s", when);
	grid_cell(&grid, "bytes");
	grid_cell(&grid, "blocks");
	grid_cell(&grid, tree->is_narrowed ? "" : "retains");
	grid_cell(&grid, "named by");
	struct amount rest = tree->holders.items[0].retained;
	ARRAY_EACH(row, &rows) {
		const struct type_row *type = &tree->types.items[row->row];
		add_type(&grid, tree, type);
		rest.bytes -= LESSER(rest.bytes, type->amount.bytes);
		rest.count -= LESSER(rest.count, type->amount.count);
	}
	if (rest.count) {
		grid_row(&grid, STYLE_DIM);
		grid_cell(&grid, "%s",
			  dropped_count && !tree->least_type_bytes
				  ? format_counted(dropped_count, "other type", "other types").text
				  : "other types");
		grid_cell(&grid, "%s", format_size(rest.bytes).text);
		grid_cell(&grid, "%s", format_count(rest.count).text);
	}
	page_gap(page);
	grid_print(&grid);
	SCOPED(memory)
	char *text = string_format(
		"Of the heap's %s, %s has a type, and %s has a type or a variable that holds it.%s%s",
		format_size(tree->heap.bytes).text, format_share(tree->typed_bytes, tree->heap.bytes).text,
		format_share(tree->explained_bytes, tree->heap.bytes).text, *limits ? " " : "", limits);
	page_paragraph(page, "  ", text);
}
