/// A sorted list of code addresses in one module, which are resolved to names together.
#pragma once

#include "profile/code.h"

#include <stdbool.h>
#include <stddef.h>

struct lookup {
	uint64_t address;
	struct place place; ///< Each source of names fills in, or improves, what it knows.
	uint32_t scope; ///< For the walk of a compilation unit: the innermost function found so far.
	bool is_reused; ///< A perf map has given the address to more than one function.
};

/// Sorted by address, without repeats.
struct batch {
	struct lookup *items;
	size_t count, capacity;
};

/// Julia writes -1 where other compilers write 0, for code that has no line.
static inline uint32_t line_if_known(uint64_t line)
{
	return line <= INT32_MAX ? (uint32_t)line : 0;
}

/// The index of the first item at or above `address`.
static inline size_t batch_find(const struct batch *batch, uint64_t address)
{
	size_t low = 0;
	for (size_t high = batch->count; low < high;) {
		size_t middle = (low + high) / 2;
		if (batch->items[middle].address < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/// Declares `item` as a pointer to each item from `start` up to, but not including, `end`.
#define BATCH_EACH(item, batch, start, end) \
	for (struct lookup *item = (batch)->items + batch_find(batch, start); \
	     item < (batch)->items + (batch)->count && item->address < (end); item++)
