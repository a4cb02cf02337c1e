/// Finds the objects of R and Julia that no garbage collection has looked at. They count as live, but may be
/// garbage.
#pragma once

#include "query/resident.h"

/// The resident bytes of such objects in one row. Unless that is 0, `*heap` says whose they are.
uint64_t uncollected_in_row(const struct query *query, const struct site_rss *row, enum gc_heap *heap);
/// The part of the ledgers' `live` that is such objects.
uint64_t uncollected_in_ledgers(const struct query *query, const struct ledger_sum *ledgers);
/// The same without the ledgers for which a graph has told the garbage from the rest.
uint64_t uncollected_in_doubt(const struct query *query, const struct ledger_sum *ledgers);
/// The resident bytes in one row that are objects of R or Julia which nothing reaches. `*heap` is as above.
uint64_t uncollected_garbage_in_row(const struct query *query, const struct site_rss *row,
				    enum gc_heap *heap);
