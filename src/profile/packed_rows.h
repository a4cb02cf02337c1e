/// Holds a large table that is sorted by site in a fifth of its memory, and unpacks one site's rows at a
/// time. One thread uses it.
#pragma once

#include "base/array.h"

/// The tables that a profile keeps in this form when it is loaded with PART_PACKED.
enum packed_table {
	PACKED_CELLS,
	PACKED_HISTOGRAM,
	PACKED_SITE_RSS,
	PACKED_TABLE_COUNT
};

struct packed_rows;

/// Each row starts with its site, which is below `site_count`. NULL if there are no rows.
struct packed_rows *packed_rows_new(struct any_array rows, size_t row_size, size_t site_count);
void packed_rows_free(struct packed_rows *packed);
/// The rows are valid until the next call for this table.
struct any_array packed_rows_of(struct packed_rows *packed, uint32_t site);
