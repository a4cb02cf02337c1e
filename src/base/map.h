/// A hash map from 64-bit keys to non-zero 32-bit values, usually indexes. A zeroed one is empty.
#pragma once

#include <stddef.h>
#include <stdint.h>

struct __attribute__((packed, aligned(4))) map_slot {
	uint64_t key;
	uint32_t value; ///< 0 marks a free slot.
};

struct map {
	struct map_slot *slots;
	size_t count, capacity;
};

static inline uint64_t hash_mix(uint64_t value)
{
	__uint128_t product = (__uint128_t)value * 0x9e3779b97f4a7c15u;
	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/// Adds a short text, which may be NULL, to a hash.
static inline uint64_t hash_text(uint64_t hash, const char *text)
{
	for (; text && *text; text++)
		hash = hash_mix(hash + (uint8_t)*text);
	return hash_mix(hash + 1);
}

static inline uint64_t map_pair(uint32_t high, uint32_t low)
{
	return (uint64_t)high << 32 | low;
}

/// 0 if the key is absent.
static inline uint32_t map_get(const struct map *map, uint64_t key)
{
	if (!map->count)
		return 0;
	for (size_t i = hash_mix(key);; i++) {
		const struct map_slot *slot = &map->slots[i & (map->capacity - 1)];
		if (slot->key == key || !slot->value)
			return slot->value;
	}
}

void map_put(struct map *map, uint64_t key, uint32_t value);
void map_remove(struct map *map, uint64_t key);
/// Leaves an empty map that can be used again.
void map_free(struct map *map);

static inline void drop_map(struct map *map)
{
	map_free(map);
}
