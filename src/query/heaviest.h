/// Picks the largest few of many rows.
#pragma once

#include "base/array.h"

struct weighed {
	uint64_t weight;
	uint32_t row;
};

struct weighed_list {
	struct weighed *items;
	size_t count, capacity;
};

/// Leaves at most `limit` items: the heaviest first, and equal ones by row.
void keep_heaviest(struct weighed_list *list, size_t limit);
