/// Two more ways to look at what habits.h adds up: size against lifetime, and where resized blocks began.
#pragma once

#include "query/block_stats.h"

struct size_lifetime_grid {
	struct amount cells[HISTOGRAM_CLASS_COUNT]
			   [HISTOGRAM_CLASS_COUNT]; ///< By size class, then lifetime class.
};

/// A grid for each of the `count` distinct `rows` of a grouping. Each takes 64 KiB. The caller frees them.
struct size_lifetime_grid *size_lifetime_grids(const struct query *query, enum grouping grouping,
					       const uint32_t *rows, size_t count);

/// For each label that owns sites, the other such label that made most of the blocks that it resized, or
/// LABEL_NONE. The caller frees them.
uint32_t *resizing_origins(const struct query *query);
