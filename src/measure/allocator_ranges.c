/// Keeps the address ranges that a process's allocators have mapped.
#include "measure/allocator_ranges.h"

#include "base/macros.h"

#include <string.h>

/// The index of the first range that ends at or above `address`.
static size_t first_reaching(const struct allocator_ranges *ranges, uint64_t address)
{
	size_t low = 0, high = ranges->count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (ranges->items[middle].end < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void allocator_ranges_set(struct allocator_ranges *ranges, struct allocator_range range)
{
	if (range.start >= range.end)
		return;
	// The ranges that it overlaps or touches give way to at most three.
	size_t first = first_reaching(ranges, range.start), end = first;
	while (end < ranges->count && ranges->items[end].start <= range.end)
		end++;
	struct allocator_range pieces[3] = { [1] = range };
	if (first < end) {
		struct allocator_range low = ranges->items[first], high = ranges->items[end - 1];
		pieces[0] = (struct allocator_range){ low.start, range.start, low.code };
		pieces[2] = (struct allocator_range){ range.end, high.end, high.code };
	}
	size_t count = 0;
	for (size_t i = 0; i < LENGTH(pieces); i++) {
		if (!pieces[i].code || pieces[i].start >= pieces[i].end)
			continue;
		if (count && pieces[count - 1].end == pieces[i].start &&
		    pieces[count - 1].code == pieces[i].code)
			pieces[count - 1].end = pieces[i].end;
		else
			pieces[count++] = pieces[i];
	}
	size_t later_count = ranges->count - end;
	array_extend(ranges, LENGTH(pieces));
	memmove(ranges->items + first + count, ranges->items + end, later_count * sizeof range);
	memcpy(ranges->items + first, pieces, count * sizeof range);
	ranges->count = first + count + later_count;
}

void allocator_ranges_copy(const struct allocator_ranges *ranges, struct allocator_ranges *copy)
{
	ARRAY_EACH(range, ranges)
		array_add(copy, *range);
	copy->malloc_code = ranges->malloc_code;
}
