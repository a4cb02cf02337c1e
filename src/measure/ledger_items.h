/// Collects the named items of one ledger, which divides a process's resident memory by cause.
#pragma once

#include "base/intern.h"
#include "measure/mapped_ranges.h"

/// A zeroed one is empty.
struct ledger_items {
	ARRAY(struct ledger_item) rows; ///< Their names are in `names`, and they refer to no ledger.
	struct string_pool names;
	struct map indexes; ///< Private.
};

/// Adds `item` under `name`, which may be NULL, to the row with the same part, site and name.
void ledger_items_add(struct ledger_items *items, struct ledger_item item, const char *name);
/// Adds the larger mapped files and pieces of shared memory, each with the site that mapped it, if known.
/// With `alone`, pages that other processes have too count in full.
void ledger_items_add_files(struct ledger_items *items, const struct resident_pages *pages,
			    const struct mapped_ranges *mappings, bool alone);
void ledger_items_free(struct ledger_items *items);
