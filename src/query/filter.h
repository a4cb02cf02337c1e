/// Turns selectors into a list of sites. Private to this room.
#pragma once

#include "query/query.h"

/// Fills in `sites`, `processes`, `threads`, `filtered` and `has_estimates`.
MUST_USE struct error *filter_sites(struct query *query, const struct selection *selection);
