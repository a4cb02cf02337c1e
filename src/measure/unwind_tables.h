/// Where the unwind tables lie in a file. The agent reads them for every stack, and the program hardly ever,
/// so their pages are heaptally's doing: 10 MiB of them in clang.
#pragma once

#include "base/address_ranges.h"
#include "base/map.h"
#include "base/proc.h"

/// What has been looked up. A zeroed one is empty. Used by one thread at a time.
struct unwind_tables {
	struct map rows; ///< From a file's identity, to one more than its index.
	struct address_ranges offsets;
};

/// The addresses of the whole pages of tables in the file that `area` maps. They may lie outside the area.
struct address_range unwind_tables_find(struct unwind_tables *tables, const struct proc_area *area);
void drop_unwind_tables(struct unwind_tables *tables);
