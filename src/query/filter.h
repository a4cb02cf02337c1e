/// Applies the selectors (process, thread, rank, context and patterns) to find a query's sites. Private to
/// src/query.
#pragma once

#include "query/query.h"

/// Fills in `sites`, and the fields of the query that follow it.
MUST_USE struct error *filter_sites(struct query *query, const struct selection *selection);
