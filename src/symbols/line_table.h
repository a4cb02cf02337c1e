/// The line table of one compilation unit, for DWARF 2 to 5.
///
/// libdw's reader stores and sorts every row for as long as the file is open, and so mixes the rows of
/// functions that the linker discarded with those of real code. This one runs the program once and
/// keeps nothing.
#pragma once

#include "base/intern.h"
#include "base/scope.h"
#include "symbols/batch.h"
#include "symbols/elf_file.h"

struct line_sections {
	struct bytes lines, strings, line_strings;
	uint64_t code_start; ///< Sequences that start below it belong to discarded functions.
};

struct line_table;

/// Never NULL: a damaged table knows no files and no lines. `directory` is where the unit was compiled,
/// or NULL. Paths are added to `strings`.
struct line_table *line_table_new(const struct line_sections *sections, uint64_t offset,
				  const char *directory, struct string_pool *strings);
void line_table_free(struct line_table *table);
DEFINE_DROP(line_table)

/// The path of a file, by its number in this unit; 0 if there is none.
text_id line_table_file(struct line_table *table, uint64_t number);
/// Sets the file and line of each address that the table covers.
void line_table_resolve(struct line_table *table, struct batch *batch);
