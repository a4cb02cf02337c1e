/// How blocks were used: their sizes, their lifetimes, who freed them, and how `realloc` grew them.
/// It needs PART_HISTOGRAM, and always covers the whole run.
#pragma once

#include "query/groups.h"
#include "query/listing.h"

enum {
	HISTOGRAM_CLASS_COUNT = 64
};

/// The calls of `realloc` that replaced a block.
struct resizing_totals {
	uint64_t count, moved_count, copied_bytes, grown_bytes;
	uint64_t inner_count; ///< Those whose old block came from a resizing site of the same group.
};

/// Of any group of sites.
struct block_stats {
	struct amount all, freed_elsewhere;
	struct amount resized; ///< Of `all`, those of the sites that resize.
	struct amount
		by_size[HISTOGRAM_CLASS_COUNT]; ///< By `size_class`, so the first are the calls for 0 bytes.
	struct amount by_lifetime[HISTOGRAM_CLASS_COUNT]; ///< By `lifetime_class`.
	struct resizing_totals resizing;
	bool estimated;
};

/// Statistics for each of the `count` distinct `rows` of a grouping. The caller frees them.
struct block_stats *block_stats_of_groups(const struct query *query, enum grouping grouping,
					  const uint32_t *rows, size_t count);
/// The same for `count` stacks of a listing, from the `first` on. Each takes 2 KiB.
struct block_stats *block_stats_of_listing(const struct query *query, const struct listing *listing,
					   size_t first, size_t count);

struct size_lifetime_grid {
	struct amount cells[HISTOGRAM_CLASS_COUNT][HISTOGRAM_CLASS_COUNT]; ///< By size, then lifetime.
};

/// A grid for each of the `count` distinct `rows` of a grouping. Each takes 64 KiB. The caller frees them.
struct size_lifetime_grid *size_lifetime_grids(const struct query *query, enum grouping grouping,
					       const uint32_t *rows, size_t count);

/// For each label that owns sites, the other such label that made most of the blocks that it resized, or
/// LABEL_NONE. The caller frees them.
uint32_t *resizing_origins(const struct query *query);
/// Only the resizing, without `inner_count`, for every row of a grouping. The caller frees them.
struct resizing_totals *resizing_of_groups(const struct query *query, enum grouping grouping);

/// By site: whether `realloc` replaced any block there. The caller frees it.
bool *resizing_sites(const struct profile *profile);

/// How many buffers were resized, if a block and all that replaced it within the group count as one.
static inline uint64_t block_stats_chain_count(const struct block_stats *stats)
{
	return stats->resized.count - LESSER(stats->resizing.inner_count, stats->resized.count);
}

/// The class that the middle block lies in.
unsigned block_stats_median(const struct amount classes[HISTOGRAM_CLASS_COUNT]);

/// A class holds the values from its floor up to, but not including, that of the next.
static inline uint64_t size_class_floor(unsigned size_class)
{
	return size_class ? UINT64_C(1) << (size_class - 1) : 0;
}

/// Not for LIFETIME_UNFREED.
static inline uint64_t lifetime_class_floor_ns(unsigned lifetime_class)
{
	return size_class_floor(LESSER(lifetime_class, 40)) * 1024 * 1000;
}
