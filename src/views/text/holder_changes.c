/// Prints the types and holders that changed, for `diff`.
#include "base/memory.h"
#include "views/text/diff.h"
#include "views/text/grid.h"
#include "views/text/holders.h"

enum {
	FIGURE_COLUMNS = 48,
	/// Unless all are asked for, a change is listed if it is one part in this many of the heap.
	LEAST_SHARE = 1000,
};

static void add_change(struct grid *grid, const struct held_change *change, bool is_path)
{
	const struct page *page = grid->page;
	const struct amount *amounts = change->amounts;
	grid_row(grid, STYLE_PLAIN);
	grid_give(grid, grid->rows.count - 1,
		  (is_path ? page_fit_path : page_fit_name)(
			  page, change->name, GREATER(page->width, (size_t)72) - FIGURE_COLUMNS));
	for (int side = 0; side < SIDE_COUNT; side++)
		grid_cell(grid, "%s%s", change->bounds[side] ? "<" : "",
			  format_size(amounts[side].bytes + change->bounds[side]).text);
	grid_cell(grid, "%s",
		  page_change(page,
			      change_between((struct reading){ amounts[SIDE_OLD].bytes, .is_bytes = true },
					     (struct reading){ amounts[SIDE_NEW].bytes, .is_bytes = true }))
			  .text);
	grid_cell(grid, "%s",
		  page_change(page, change_between((struct reading){ amounts[SIDE_OLD].count },
						   (struct reading){ amounts[SIDE_NEW].count }))
			  .text);
}

static void print_changes(struct page *page, const struct holder_tree *const trees[SIDE_COUNT], int sign,
			  bool of_holders, size_t limit)
{
	SCOPED(array) struct held_changes changes = { 0 };
	if (of_holders)
		holders_compare(trees, sign, true, &changes);
	else
		types_compare(trees, sign, &changes);
	const uint64_t least_bytes =
		GREATER(trees[SIDE_OLD]->heap.bytes, trees[SIDE_NEW]->heap.bytes) / LEAST_SHARE;
	while (limit != SIZE_MAX && changes.count &&
	       held_change_bytes(&changes.items[changes.count - 1]) < least_bytes)
		changes.count--;
	if (!changes.count)
		return;
	SCOPED(grid) struct grid grid = { page, "lr" };
	grid_row(&grid, STYLE_BOLD);
	grid_cell(&grid, "%s that %s", of_holders ? "Holders" : "Types", sign > 0 ? "grew" : "shrank");
	grid_cell(&grid, "old");
	grid_cell(&grid, "new");
	grid_cell(&grid, "change");
	grid_cell(&grid, "blocks");
	for (size_t i = 0; i < LESSER(changes.count, limit); i++)
		add_change(&grid, &changes.items[i], of_holders);
	if (changes.count > limit) {
		grid_row(&grid, STYLE_DIM);
		grid_cell(&grid, "%s", format_counted(changes.count - limit, "other", "others").text);
	}
	page_gap(page);
	grid_print(&grid);
}

void holder_changes_print(struct page *page, const struct query *const sides[SIDE_COUNT], size_t limit)
{
	static const char *const leads[SIDE_COUNT] = { "Holders in the old: ", "Holders in the new: " };
	SCOPED(holder_tree)
	struct holder_tree *old = holder_tree_new(sides[SIDE_OLD]), *new = holder_tree_new(sides[SIDE_NEW]);
	const struct holder_tree *const trees[] = { old, new };
	for (int of_holders = 1; old && new &&of_holders >= 0; of_holders--) {
		print_changes(page, trees, 1, of_holders, limit);
		print_changes(page, trees, -1, of_holders, limit);
	}
	for (int side = 0; (old || new) && side < SIDE_COUNT; side++) {
		SCOPED(error) struct error *refusal = holder_tree_check(sides[side]);
		SCOPED(memory)
		char *text =
			refusal ? string_format("%s.", error_text(refusal)) : holder_tree_limits(trees[side]);
		if (*text && (refusal || (old && new))) {
			page_gap(page);
			page_paragraph(page, leads[side], text);
		}
	}
}
