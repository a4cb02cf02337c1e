/// What an agent has told of a process's allocators: where they have mapped memory, and which of them is
/// behind malloc(). An allocator is known by an address in its code.
#pragma once

#include "base/array.h"

struct allocator_range {
	uint64_t start, end;
	uint64_t code;
};

/// Sorted, and without overlaps. A zeroed one is empty.
struct allocator_ranges {
	struct allocator_range *items;
	size_t count, capacity;
	uint64_t malloc_code; ///< 0 if it is unknown.
};

/// Replaces whatever was there. With a `code` of 0, it only takes the addresses out.
void allocator_ranges_set(struct allocator_ranges *ranges, struct allocator_range range);
/// `copy` must be empty. Release it with array_free().
void allocator_ranges_copy(const struct allocator_ranges *ranges, struct allocator_ranges *copy);
