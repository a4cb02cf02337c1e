/// Selects and sorts the N rows with the largest weights.
#include "query/heaviest.h"

#include "base/macros.h"

#include <stdlib.h>

static int compare_weighted_rows(const void *left, const void *right)
{
	const struct weighted_row *a = left, *b = right;
	return a->weight != b->weight ? COMPARE(b->weight, a->weight) : COMPARE(a->row, b->row);
}

static unsigned magnitude(uint64_t weight)
{
	return 63 - (unsigned)__builtin_clzll(weight | 1);
}

size_t keep_heaviest(struct weighted_rows *list, size_t limit)
{
	// Counting by powers of two first leaves few to sort.
	size_t counts[64] = { 0 }, kept = 0, count = list->count;
	ARRAY_EACH(item, list)
		counts[magnitude(item->weight)]++;
	unsigned least = LENGTH(counts);
	while (least && kept < limit)
		kept += counts[--least];

	kept = 0;
	ARRAY_EACH(item, list)
		if (magnitude(item->weight) >= least)
			list->items[kept++] = *item;
	list->count = kept;
	array_sort(list, compare_weighted_rows);
	list->count = LESSER(kept, limit);
	return count - list->count;
}
