/// Sorts and joins a list of address ranges.
#include "base/address_ranges.h"

#include "base/macros.h"

#include <stdlib.h>

static int compare_ranges(const void *a, const void *b)
{
	return COMPARE(((const struct address_range *)a)->start, ((const struct address_range *)b)->start);
}

void address_ranges_tidy(struct address_ranges *ranges)
{
	array_sort(ranges, compare_ranges);
	size_t count = 0;
	ARRAY_EACH(range, ranges) {
		if (count && range->start <= ranges->items[count - 1].end)
			ranges->items[count - 1].end = GREATER(ranges->items[count - 1].end, range->end);
		else if (range->start < range->end)
			ranges->items[count++] = *range;
	}
	ranges->count = count;
}
