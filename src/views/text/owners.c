/// Prints the table of who had the resident memory: heap blocks, mappings, files and shared memory together.
#include "query/owners.h"
#include "base/memory.h"
#include "views/text/grid.h"
#include "views/text/sections.h"

enum {
	FIGURE_COLUMNS = 22
};

static void add_figures(struct grid *grid, const struct value *resident, uint64_t total_bytes)
{
	grid_cell(grid, "%s", page_reading(grid->page, value_bytes(resident)).text);
	grid_cell(grid, "%s", format_share(resident->amount.bytes, total_bytes).text);
}

void print_owners(struct report *report)
{
	struct page *page = report->page;
	SCOPED(owners) struct owners *owners = owners_new(report->query);
	size_t count = LESSER(owners->rows.count, report_limit(report));
	if (!count || report->listed_owners)
		return;
	SCOPED(grid) struct grid grid = { page, "lrrl" };
	size_t name_columns = GREATER((page->width - LESSER(FIGURE_COLUMNS, page->width)) * 3 / 5, 24);
	grid_row(&grid, STYLE_BOLD);
	grid_cell(&grid, "Who had it");
	grid_cell(&grid, "RAM");
	grid_cell(&grid, "share");
	for (size_t i = 0; i < count; i++) {
		const struct owner *owner = &owners->rows.items[i];
		grid_row(&grid, STYLE_PLAIN);
		grid_give(&grid, i + 1,
			  owner->label
				  ? page_fit_label(page, stacks_label(report->query->stacks, owner->label),
						   name_columns)
				  : page_cut(page, owner->name, name_columns));
		add_figures(&grid, &owner->resident, owners->total_bytes);
	}
	struct value rest = { 0 };
	for (size_t i = count; i < owners->rows.count; i++)
		value_add(&rest, &owners->rows.items[i].resident);
	if (count < owners->rows.count) {
		grid_row(&grid, STYLE_DIM);
		grid_cell(&grid, "%s", format_counted(owners->rows.count - count, "other", "others").text);
		add_figures(&grid, &rest, owners->total_bytes);
	}
	size_t room = grid_room(&grid);
	for (size_t i = 0; i < count; i++)
		grid_give(&grid, i + 1, page_cut(page, owners->rows.items[i].note, room));
	page_gap(page);
	grid_print(&grid);
}
