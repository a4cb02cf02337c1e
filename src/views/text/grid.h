/// Lays out a table of text in aligned columns.
#pragma once

#include "views/text/page.h"

enum {
	GRID_MAX_COLUMNS = 16
};

struct grid_row {
	char *cells[GRID_MAX_COLUMNS];
	size_t count;
	enum style style;
};

/// Row 0 is the heading; the others are indented. A column in which no cell has text takes no room.
struct grid {
	struct page *page;
	/// A letter for each column: `l` or `r`. Columns after the last letter are like it.
	const char *alignment;
	ARRAY(struct grid_row) rows;
};

/// Starts a row.
void grid_row(struct grid *grid, enum style style);
/// Adds a cell to the last row.
PRINTF(2) void grid_cell(struct grid *grid, const char *format, ...);
/// Adds a cell to any row, and takes over `text`.
void grid_give(struct grid *grid, size_t row, char *text);
/// How many columns of the page are left for one more cell in each row.
size_t grid_room(const struct grid *grid);
void grid_print(const struct grid *grid);
void drop_grid(struct grid *grid);
