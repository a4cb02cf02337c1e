/// Divides the resident memory of an inspected process by cause.
#pragma once

#include "inspect/inspection.h"
#include "measure/ledger_store.h"

/// After inspection_conclude(). Adds the same ledger twice, as the peak's and the end's, since views ask for
/// one or the other, and returns it.
struct ledger inspection_measure(struct inspection *inspection, const struct resident_pages *pages,
				 struct ledger_store *store);
