/// Loops over the regions of a live table and their entries. Private to live_table.c and live_visits.c.
#pragma once

#include "account/live_table.h"

enum {
	REGION_BYTES = 1 << REGION_BITS
};

static inline unsigned taken_from(const struct region *region, const struct bucket *bucket)
{
	return region->taken ? region->taken[bucket - region->buckets] : 0;
}

/// Declares `bucket` and `index` for each entry of a region that is in use.
#define ENTRIES_EACH(bucket, index, region) \
	for (struct bucket *bucket = (region)->buckets; bucket < (region)->buckets + (region)->bucket_count; \
	     bucket++) \
		for (unsigned used_ = (bucket_match(bucket, 0) | taken_from(region, bucket)) ^ BUCKET_MASK, \
			      index; \
		     used_ && (index = first_match(used_), true); used_ &= used_ - 1)

/// Declares `region` as a pointer to each place in the directories of a table, free or not.
#define PLACES_EACH(region, table) \
	for (const struct live_shard *shard_ = (table)->shards; shard_ < (table)->shards + LIVE_SHARD_COUNT; \
	     shard_++) \
		for (struct region *region = shard_->regions; \
		     region && region <= shard_->regions + shard_->mask; region++)

/// Declares `region` as a pointer to each region of a table.
#define REGIONS_EACH(region, table) \
	PLACES_EACH(region, table) \
		if (region->buckets)
