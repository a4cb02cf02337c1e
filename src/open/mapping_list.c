/// Keeps a process's mappings in order, as later ones cover earlier ones.
#include "open/mapping_list.h"

#include <string.h>

static size_t first_ending_after(const struct mapping_list *list, uint64_t address)
{
	size_t low = 0, high = list->count;
	while (low < high) {
		size_t middle = (low + high) / 2;
		if (list->items[middle].end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void mapping_list_put(struct mapping_list *list, struct file_mapping mapping)
{
	if (mapping.start >= mapping.end)
		return;
	size_t first = first_ending_after(list, mapping.start), end = first, count = 0;
	while (end < list->count && list->items[end].start < mapping.end)
		end++;

	struct file_mapping pieces[3];
	if (first < end && list->items[first].start < mapping.start) {
		pieces[count] = list->items[first];
		pieces[count++].end = mapping.start;
	}
	pieces[count++] = mapping;
	if (first < end && list->items[end - 1].end > mapping.end) {
		pieces[count] = list->items[end - 1];
		pieces[count].offset += mapping.end - pieces[count].start;
		pieces[count++].start = mapping.end;
	}
	array_reserve(list, list->count + count);
	memmove(list->items + first + count, list->items + end, (list->count - end) * sizeof mapping);
	memcpy(list->items + first, pieces, count * sizeof mapping);
	list->count += count - (end - first);
}

const struct file_mapping *mapping_list_find(const struct mapping_list *list, uint64_t address)
{
	size_t at = first_ending_after(list, address);
	return at < list->count && list->items[at].start <= address ? &list->items[at] : NULL;
}
