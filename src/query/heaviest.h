/// Selects and sorts the N rows with the largest weights.
#pragma once

#include "base/array.h"

struct weighted_row {
	uint64_t weight;
	uint32_t row;
};

struct weighted_rows {
	struct weighted_row *items;
	size_t count, capacity;
};

/// Leaves at most `limit` items: the heaviest first, and equal ones by row. Returns how many it dropped.
size_t keep_heaviest(struct weighted_rows *list, size_t limit);
