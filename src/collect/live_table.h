/// The blocks alive in one address space, by address. A zeroed table is empty.
///
/// Addresses are grouped in regions of 16 KiB, each a small hash table of 16-byte entries. Neighbours in
/// the heap thus share cache lines here, growth never copies more than one region, and a copy of the
/// whole table shares the regions until one side changes them. A table is used by one thread at a time,
/// but different copies may be used by different threads, as may different shards of one table.
#pragma once

#include "base/map.h"

#include <stdatomic.h>
#include <stdbool.h>

enum {
	REGION_BITS = 14,
	SITE_BITS = 23,
	LIVE_SHARD_COUNT = 16
};

#define BLOCK_MAX_BYTES ((UINT64_C(1) << 47) - 1)

struct block {
	uint64_t size;
	uint64_t born_us; ///< Below 2^44.
	uint32_t site; ///< Never 0.
};

/// From the top, `low` holds the offset in the region, the site and 27 bits of the size, and `high` the
/// birth and the rest of the size. `low` is 0 in a free entry.
struct live_entry {
	uint64_t low, high;
};

struct region {
	uint32_t count;
	uint16_t mask;
	uint16_t version; ///< Of the site numbers; see live_table_renumber().
	_Atomic uint32_t owners;
	uint32_t shift; ///< Turns a 32-bit hash into an index.
	struct live_entry entries[];
};

struct region_slot {
	uint64_t number : 62;
	uint64_t shared : 1; ///< Another table may own the region too.
	uint64_t inherited : 1; ///< Unchanged since this table was copied from another.
	struct region *region; ///< NULL in a free slot.
};

struct live_shard {
	struct region_slot *slots;
	uint32_t mask, count;
};

struct live_table {
	struct live_shard shards[LIVE_SHARD_COUNT];
};

void live_table_free(struct live_table *table);
/// Makes the empty `copy` hold the same blocks, in time proportional to the regions.
void live_table_share(struct live_table *table, struct live_table *copy);

typedef void live_visitor(void *context, uint64_t address, struct block block);
/// Visits the blocks born at or after `since_us`, in no order. Above 0, that must not be earlier than the
/// making of this copy, which lets it skip the regions that were only inherited.
void live_table_each(const struct live_table *table, uint64_t since_us, live_visitor *visit, void *context);
/// Visits all blocks in the order of their addresses.
void live_table_each_sorted(const struct live_table *table, live_visitor *visit, void *context);
bool live_table_find(const struct live_table *table, uint64_t address, struct block *out);
/// Replaces each site S by `new_sites[S]` in the regions that are not yet at `version`. It changes shared
/// regions in place, so it must be done to every copy at once.
void live_table_renumber(struct live_table *table, const uint32_t *new_sites, uint16_t version);

static inline unsigned live_shard_of(uint64_t address)
{
	return (address >> REGION_BITS) % LIVE_SHARD_COUNT;
}

static inline uint32_t live_slot_home(uint64_t number)
{
	return (uint32_t)(number * 0x9e3779b97f4a7c15u >> 36);
}

/// The region's slot, or the free one where it belongs. NULL in a shard that has never been used.
static inline struct region_slot *live_slot(const struct live_table *table, uint64_t address)
{
	const struct live_shard *shard = &table->shards[live_shard_of(address)];
	uint64_t number = address >> REGION_BITS;
	if (__builtin_expect(!shard->slots, 0))
		return NULL;
	for (uint32_t i = live_slot_home(number);; i++) {
		struct region_slot *slot = &shard->slots[i & shard->mask];
		if (__builtin_expect(slot->number == number, 1) || !slot->region)
			return slot;
	}
}

static inline uint32_t live_offset(uint64_t address)
{
	return address & ((1 << REGION_BITS) - 1);
}

static inline uint32_t live_entry_offset(struct live_entry entry)
{
	return (uint32_t)(entry.low >> (64 - REGION_BITS));
}

static inline uint32_t live_entry_home(const struct region *region, uint32_t offset)
{
	// The golden ratio, divided by the usual alignment, spreads evenly spaced blocks almost perfectly.
	return offset * 0x59e3779bu >> region->shift;
}

/// The entry for `offset`, or the free one where it belongs.
static inline struct live_entry *live_entry_at(struct region *region, uint32_t offset)
{
	for (uint32_t i = live_entry_home(region, offset);; i++) {
		struct live_entry *entry = &region->entries[i & region->mask];
		if (!entry->low || live_entry_offset(*entry) == offset)
			return entry;
	}
}

static inline struct live_entry live_pack(uint32_t offset, struct block block)
{
	return (struct live_entry){ (uint64_t)offset << 50 | (uint64_t)block.site << 27 |
					    (block.size & 0x7ffffff),
				    block.born_us << 20 | block.size >> 27 };
}

static inline struct block live_unpack(struct live_entry entry)
{
	return (struct block){ (entry.high & 0xfffff) << 27 | (entry.low & 0x7ffffff), entry.high >> 20,
			       (uint32_t)(entry.low >> 27) & ((1 << SITE_BITS) - 1) };
}

/// Makes the region of `address` exist, belong to this table alone, and have room for one more block.
struct region_slot *live_table_prepare(struct live_table *table, uint64_t address, uint64_t size_hint);
/// Gives back the memory of a region that has become nearly empty.
void live_table_shrink(struct live_table *table, uint64_t address);

static inline bool live_region_is_full(const struct region *region)
{
	return region->count >= region->mask - region->mask / 4u;
}

/// True is a contradiction: a block was live there already, and has been moved to `*replaced`.
static inline bool live_table_put(struct live_table *table, uint64_t address, struct block block,
				  struct block *replaced)
{
	struct region_slot *slot = live_slot(table, address);
	if (__builtin_expect(!slot || !slot->region || slot->shared || live_region_is_full(slot->region), 0))
		slot = live_table_prepare(table, address, block.size);
	struct live_entry *entry = live_entry_at(slot->region, live_offset(address)), old = *entry;
	*entry = live_pack(live_offset(address), block);
	if (__builtin_expect(old.low != 0, 0)) {
		*replaced = live_unpack(old);
		return true;
	}
	slot->region->count++;
	return false;
}

/// Moves the block at `address` to `*out`. False is normal for a block older than the recording.
static inline bool live_table_take(struct live_table *table, uint64_t address, struct block *out)
{
	struct region_slot *slot = live_slot(table, address);
	if (__builtin_expect(!slot || !slot->region, 0))
		return false;
	if (__builtin_expect(slot->shared, 0))
		slot = live_table_prepare(table, address, 0);
	struct region *region = slot->region;
	struct live_entry *entry = live_entry_at(region, live_offset(address));
	if (__builtin_expect(!entry->low, 0))
		return false;
	*out = live_unpack(*entry);

	// Later members of the cluster move back, so that no search ends early at the hole.
	uint32_t mask = region->mask, hole = (uint32_t)(entry - region->entries);
	for (uint32_t i = (hole + 1) & mask; region->entries[i].low; i = (i + 1) & mask) {
		if (((i - live_entry_home(region, live_entry_offset(region->entries[i]))) & mask) >=
		    ((i - hole) & mask)) {
			region->entries[hole] = region->entries[i];
			hole = i;
		}
	}
	region->entries[hole].low = 0;
	if (__builtin_expect(--region->count <= mask / 32, 0))
		live_table_shrink(table, address);
	return true;
}
