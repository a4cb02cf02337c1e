/// Finds the objects of R and Julia that no garbage collection has looked at. They count as live, but may be
/// garbage.
#pragma once

#include "query/resident.h"

/// The resident bytes of such objects in one row. Unless that is 0, `*heap` says whose they are.
uint64_t uncollected_in_row(const struct query *query, const struct site_rss *row, enum gc_heap *heap);
/// The part of the ledgers' `live` that is such objects.
uint64_t uncollected_in_ledgers(const struct query *query, const struct ledger_sum *ledgers);
