/// How much of the ranges of the resource `mapping` is resident.
#pragma once

#include "account/address_space.h"
#include "measure/resident_pages.h"

struct attribution;

struct mapped_range {
	uint64_t start, end;
	uint32_t site;
	bool is_inherited;
};

struct mapped_ranges {
	struct mapped_range *items;
	size_t count, capacity;
};

/// Appends the address space's ranges as they are now, in order. For the main thread.
void mapped_ranges_copy(const struct profile *profile, const struct address_space *space,
			struct mapped_ranges *out);
/// Adds a `site_rss` row for each of their sites. `alone` is as for attribution_new(). Any thread may call
/// it.
void mapped_ranges_add_site_rss(const struct mapped_ranges *ranges, const struct resident_pages *pages,
				bool alone, struct attribution *attribution);
