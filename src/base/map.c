/// A hash map from 64-bit keys to 32-bit values.
#include "base/map.h"

#include "base/memory.h"

#include <assert.h>
#include <stdlib.h>

static struct map_slot *find(const struct map *map, uint64_t key)
{
	for (size_t i = hash_mix(key);; i++) {
		struct map_slot *slot = &map->slots[i & (map->capacity - 1)];
		if (slot->key == key || !slot->value)
			return slot;
	}
}

static void grow(struct map *map)
{
	struct map old = *map;
	map->capacity = old.capacity ? old.capacity * 2 : 16;
	map->slots = NEW_ARRAY(struct map_slot, map->capacity);
	for (size_t i = 0; i < old.capacity; i++)
		if (old.slots[i].value)
			*find(map, old.slots[i].key) = old.slots[i];
	free(old.slots);
}

void map_put(struct map *map, uint64_t key, uint32_t value)
{
	assert(value);
	if (map->count * 3 >= map->capacity * 2)
		grow(map);
	struct map_slot *slot = find(map, key);
	map->count += !slot->value;
	*slot = (struct map_slot){ key, value };
}

void map_remove(struct map *map, uint64_t key)
{
	if (!map_get(map, key))
		return;
	size_t mask = map->capacity - 1;
	size_t hole = (size_t)(find(map, key) - map->slots);
	// Later members of the cluster move back, so that no search ends early at the hole.
	for (size_t i = (hole + 1) & mask; map->slots[i].value; i = (i + 1) & mask) {
		if (((i - hash_mix(map->slots[i].key)) & mask) >= ((i - hole) & mask)) {
			map->slots[hole] = map->slots[i];
			hole = i;
		}
	}
	map->slots[hole] = (struct map_slot){ 0 };
	map->count--;
}

void map_free(struct map *map)
{
	free(map->slots);
	*map = (struct map){ 0 };
}
