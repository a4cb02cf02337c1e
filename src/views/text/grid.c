/// Lays out a table of text in aligned columns.
#include "views/text/grid.h"

#include "base/memory.h"

#include <assert.h>
#include <string.h>

enum {
	INDENT = 2,
	GUTTER = 2,
};

void grid_row(struct grid *grid, enum style style)
{
	array_add(&grid->rows, { .style = style });
}

void grid_give(struct grid *grid, size_t row, char *text)
{
	struct grid_row *cells = &grid->rows.items[row];
	assert(cells->count < GRID_MAX_COLUMNS);
	cells->cells[cells->count++] = text;
}

void grid_cell(struct grid *grid, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	grid_give(grid, grid->rows.count - 1, string_vformat(format, arguments));
	va_end(arguments);
}

static bool is_left(const struct grid *grid, size_t column)
{
	return grid->alignment[LESSER(column, strlen(grid->alignment) - 1)] == 'l';
}

static size_t indent_of(const struct grid *grid, const struct grid_row *row, size_t column)
{
	return !column && (row != grid->rows.items || !is_left(grid, 0)) ? INDENT : 0;
}

static void measure(const struct grid *grid, size_t widths[GRID_MAX_COLUMNS])
{
	ARRAY_EACH(row, &grid->rows) {
		for (size_t i = 0; i < row->count; i++) {
			size_t columns = page_measure(grid->page, row->cells[i]) + indent_of(grid, row, i);
			widths[i] = GREATER(widths[i], columns);
		}
	}
}

size_t grid_room(const struct grid *grid)
{
	size_t widths[GRID_MAX_COLUMNS] = { 0 }, used = 0;
	measure(grid, widths);
	for (size_t i = 0; i < GRID_MAX_COLUMNS; i++)
		used += widths[i] ? widths[i] + GUTTER : 0;
	return grid->page->width - LESSER(used, grid->page->width);
}

void grid_print(const struct grid *grid)
{
	size_t widths[GRID_MAX_COLUMNS] = { 0 };
	measure(grid, widths);
	ARRAY_EACH(row, &grid->rows) {
		size_t owed = 0; // Spaces that only a later cell makes worth printing.
		for (size_t i = 0; i < row->count; i++) {
			size_t columns = page_measure(grid->page, row->cells[i]), spare = widths[i] - columns;
			size_t before = is_left(grid, i) ? indent_of(grid, row, i) : spare;
			if (columns) {
				page_pad(grid->page, owed + before);
				page_print(grid->page, row->style, "%s", row->cells[i]);
			}
			owed = (columns ? spare - before : owed + spare) + (widths[i] ? GUTTER : 0);
		}
		page_end_line(grid->page);
	}
}

void drop_grid(struct grid *grid)
{
	ARRAY_EACH(row, &grid->rows)
		for (size_t i = 0; i < row->count; i++)
			free(row->cells[i]);
	array_free(&grid->rows);
}
