/// --access: the agent keeps a tally for each block, and libheaptally-access counts loads and stores in it.
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

enum {
	ACCESS_ADDRESS_BITS = 48,
	ACCESS_ZONE_BITS = 26,
	ACCESS_PAGE_BITS = 12,
	ACCESS_GRAIN_BITS = 4,
	ACCESS_ZONE_COUNT = 1 << (ACCESS_ADDRESS_BITS - ACCESS_ZONE_BITS),
	ACCESS_PAGES_PER_ZONE = 1 << (ACCESS_ZONE_BITS - ACCESS_PAGE_BITS),
	ACCESS_GRAINS_PER_ZONE = 1 << (ACCESS_ZONE_BITS - ACCESS_GRAIN_BITS),
};

/// Also the body of RECORD_ACCESS, which comes while the block is still live. Never unmapped.
struct access_tally {
	uint64_t start, size; ///< The size is 0 while no block has it.
	uint64_t read_bytes, written_bytes;
	uint64_t last_use_us;
	uint64_t is_resized; ///< In a record: `realloc` carries its contents on.
};

/// A page that lies wholly within a block has one entry, and any other has one for each grain.
struct access_zone {
	struct access_tally *pages[ACCESS_PAGES_PER_ZONE];
	struct access_tally *grains[ACCESS_GRAINS_PER_ZONE];
};

struct access_map {
	struct access_zone *_Atomic *zones; ///< ACCESS_ZONE_COUNT of them; NULL without --access.
	const _Atomic uint64_t *clock_us;
};

/// Exported by the agent. The library calls it when it is loaded.
void heaptally_access_connect(struct access_map *map);

/// NULL outside every block.
static inline struct access_tally *access_find(const struct access_map *map, uintptr_t address)
{
	if (!map->zones)
		return NULL;
	const struct access_zone *zone = atomic_load_explicit(
		&map->zones[(address >> ACCESS_ZONE_BITS) % ACCESS_ZONE_COUNT], memory_order_relaxed);
	if (!zone)
		return NULL;
	struct access_tally *tally = zone->pages[(address >> ACCESS_PAGE_BITS) % ACCESS_PAGES_PER_ZONE];
	if (!tally)
		tally = zone->grains[(address >> ACCESS_GRAIN_BITS) % ACCESS_GRAINS_PER_ZONE];
	return tally && address - tally->start < tally->size ? tally : NULL;
}

/// The functions of libc that libheaptally-access stands in front of, by the linker's --wrap.
// clang-format off
#define ACCESS_WRAPPED(X) \
	X(memcpy) X(memmove) X(memset) X(memcmp) X(memchr) X(strlen) X(strcpy) X(strncpy) X(strcat) X(strcmp) \
	X(strncmp) X(strchr) X(read) X(write) X(pread) X(pwrite) X(recv) X(send) X(fread) X(fwrite) \
	X(fgets) X(fputs) X(puts)
// clang-format on
