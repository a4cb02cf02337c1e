/// Ranges of addresses, each from its start up to but without its end.
#pragma once

#include "base/array.h"

struct address_range {
	uint64_t start, end;
};

struct address_ranges {
	struct address_range *items;
	size_t count, capacity;
};

/// Sorts the ranges, and joins those that touch.
void address_ranges_tidy(struct address_ranges *ranges);
