/// Turns selectors into a list of sites. Private to this room.
#pragma once

#include "query/query.h"

/// Fills in `sites`, and the fields of the query that follow it.
MUST_USE struct error *filter_sites(struct query *query, const struct selection *selection);
