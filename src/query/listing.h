/// The distinct stacks of a query, largest first, for views that give several metrics for each.
#pragma once

#include "query/heaviest.h"
#include "query/query.h"

struct listing {
	/// Rows are nodes of `query->stacks`. Stacks with no weight come last.
	struct weighted_rows stacks;
	size_t omitted_count; ///< Stacks beyond the limit.
	uint32_t *first_site, *next_site; ///< Private.
};

struct listing *listing_new(const struct query *query, size_t limit);
void listing_free(struct listing *listing);
DEFINE_DROP(listing)

/// What the stack `node` has of `query`, which is the listing's own query or one borrowed from it.
struct value listing_value(const struct listing *listing, const struct query *query, uint32_t node);
