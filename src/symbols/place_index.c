/// Adds source locations to a profile without duplicates.
#include "symbols/place_index.h"

static bool places_equal(const struct place *a, const struct place *b)
{
	return a->function == b->function && a->file == b->file && a->line == b->line &&
	       a->inlined_into == b->inlined_into && a->language == b->language;
}

/// Returns the place's row, or 0 and the key under which it belongs.
static uint32_t find(const struct place_index *index, const struct place *place, uint64_t *key)
{
	*key = hash_mix(map_pair(place->function, place->file)) ^ map_pair(place->line, place->inlined_into);
	for (;; ++*key) {
		uint32_t row = map_get(&index->rows, *key);
		if (!row || places_equal(&index->profile->places.items[row], place))
			return row;
	}
}

uint32_t place_index_add(struct place_index *index, struct place place)
{
	if (!place.function)
		return 0;
	uint64_t key;
	while (index->indexed_count + 1 < index->profile->places.count)
		if (!find(index, &index->profile->places.items[++index->indexed_count], &key))
			map_put(&index->rows, key, (uint32_t)index->indexed_count);
	uint32_t row = find(index, &place, &key);
	if (!row) {
		row = (uint32_t)array_add(&index->profile->places, place);
		map_put(&index->rows, key, row);
		index->indexed_count = row;
	}
	return row;
}
