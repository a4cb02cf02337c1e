/// Lists the distinct stacks of a query, largest first.
#include "query/listing.h"

#include "base/memory.h"

struct listing *listing_new(const struct query *query, size_t limit)
{
	struct listing *listing = NEW(struct listing);
	listing->first_site = NEW_ARRAY(uint32_t, query->stacks->node_count);
	listing->next_site = NEW_ARRAY(uint32_t, query->profile->sites.count);
	ARRAY_EACH(site, &query->sites) {
		uint32_t *first = &listing->first_site[stacks_node_of(query->stacks, *site)];
		listing->next_site[*site] = *first;
		*first = *site;
	}
	for (uint32_t node = 0; node < query->stacks->node_count; node++) {
		if (!listing->first_site[node])
			continue;
		uint64_t weight = query_weight(query, listing_value(listing, query, node).amount);
		array_add(&listing->stacks, { weight, node });
	}
	listing->omitted_count = keep_heaviest(&listing->stacks, limit);
	return listing;
}

void listing_free(struct listing *listing)
{
	if (!listing)
		return;
	array_free(&listing->stacks);
	free(listing->first_site);
	free(listing->next_site);
	free(listing);
}

struct value listing_value(const struct listing *listing, const struct query *query, uint32_t node)
{
	struct value value = { 0 };
	for (uint32_t site = listing->first_site[node]; site; site = listing->next_site[site])
		query_add(query, site, &value);
	return value;
}
