#include "collect/live_table.h"

#include "base/array.h"
#include "base/memory.h"
#include "base/scope.h"

#include <string.h>

enum {
	MIN_ENTRIES = 4,
	FIRST_SLOT_COUNT = 8,
	REGION_BYTES = 1 << REGION_BITS
};

static size_t region_bytes(uint32_t capacity)
{
	return sizeof(struct region) + capacity * sizeof(struct live_entry);
}

static struct region *region_new(uint32_t capacity)
{
	struct region *region = memory_new(1, region_bytes(capacity));
	region->mask = (uint16_t)(capacity - 1);
	region->shift = (uint32_t)__builtin_clz(capacity) + 1;
	region->owners = 1;
	return region;
}

static void region_release(struct region *region)
{
	if (region && (region->owners == 1 || --region->owners == 0))
		free(region);
}

static void resize_region(struct region_slot *slot, uint32_t capacity)
{
	struct region *old = slot->region, *region = region_new(capacity);
	for (const struct live_entry *entry = old->entries; entry <= old->entries + old->mask; entry++)
		if (entry->low)
			*live_entry_at(region, live_entry_offset(*entry)) = *entry;
	region->count = old->count;
	region->version = old->version;
	region_release(old);
	slot->region = region;
}

static void resize_shard(struct live_shard *shard, uint32_t slot_count)
{
	struct live_shard old = *shard;
	shard->slots = NEW_ARRAY(struct region_slot, slot_count);
	shard->mask = slot_count - 1;
	for (uint32_t from = 0; old.slots && from <= old.mask; from++) {
		if (!old.slots[from].region)
			continue;
		uint32_t to = live_slot_home(old.slots[from].number);
		while (shard->slots[to & shard->mask].region)
			to++;
		shard->slots[to & shard->mask] = old.slots[from];
	}
	free(old.slots);
}

/// A heap that grows fills one region like the last, so starting at that size saves the regrowing.
static uint32_t likely_capacity(const struct live_table *table, uint64_t address, uint64_t size)
{
	const struct region_slot *below = live_slot(table, address - REGION_BYTES);
	uint64_t expected =
		below && below->region ? LESSER(below->region->count, REGION_BYTES / (size + 1)) : 0;
	uint32_t capacity = MIN_ENTRIES;
	while (capacity - capacity / 4 < expected)
		capacity *= 2;
	return capacity;
}

struct region_slot *live_table_prepare(struct live_table *table, uint64_t address, uint64_t size_hint)
{
	struct live_shard *shard = &table->shards[live_shard_of(address)];
	if (shard->count >= shard->mask / 2)
		resize_shard(shard, shard->slots ? 2 * (shard->mask + 1) : FIRST_SLOT_COUNT);

	struct region_slot *slot = live_slot(table, address);
	if (!slot->region) {
		slot->region = region_new(likely_capacity(table, address, size_hint));
		slot->number = address >> REGION_BITS;
		shard->count++;
	} else if (live_region_is_full(slot->region)) {
		resize_region(slot, 2 * (slot->region->mask + 1u));
	} else if (slot->shared && slot->region->owners > 1) {
		struct region *old = slot->region;
		slot->region = region_new(old->mask + 1u);
		slot->region->count = old->count;
		slot->region->version = old->version;
		memcpy(slot->region->entries, old->entries, (old->mask + 1u) * sizeof *old->entries);
		region_release(old);
	}
	slot->shared = slot->inherited = false;
	return slot;
}

static void remove_slot(struct live_shard *shard, uint32_t hole)
{
	uint32_t mask = shard->mask;
	for (uint32_t i = (hole + 1) & mask; shard->slots[i].region; i = (i + 1) & mask) {
		if (((i - live_slot_home(shard->slots[i].number)) & mask) >= ((i - hole) & mask)) {
			shard->slots[hole] = shard->slots[i];
			hole = i;
		}
	}
	shard->slots[hole] = (struct region_slot){ 0 };
	shard->count--;
}

void live_table_shrink(struct live_table *table, uint64_t address)
{
	struct live_shard *shard = &table->shards[live_shard_of(address)];
	struct region_slot *slot = live_slot(table, address);
	if (slot->region->count) {
		resize_region(slot, (slot->region->mask + 1u) / 8);
		return;
	}
	region_release(slot->region);
	remove_slot(shard, (uint32_t)(slot - shard->slots));
}

/// Declares `slot` as a pointer to each slot that is in use.
#define SLOTS_EACH(slot, table) \
	for (const struct live_shard *shard_ = (table)->shards; shard_ < (table)->shards + LIVE_SHARD_COUNT; \
	     shard_++) \
		for (struct region_slot *slot = shard_->slots; slot && slot <= shard_->slots + shard_->mask; \
		     slot++) \
			if (slot->region)

void live_table_free(struct live_table *table)
{
	SLOTS_EACH(slot, table)
	region_release(slot->region);
	for (int i = 0; i < LIVE_SHARD_COUNT; i++)
		free(table->shards[i].slots);
	*table = (struct live_table){ 0 };
}

void live_table_share(struct live_table *table, struct live_table *copy)
{
	SLOTS_EACH(slot, table)
	{
		slot->shared = true;
		slot->region->owners++;
	}
	*copy = *table;
	for (struct live_shard *shard = copy->shards; shard < copy->shards + LIVE_SHARD_COUNT; shard++)
		if (shard->slots)
			shard->slots = memory_copy(shard->slots, (shard->mask + 1) * sizeof *shard->slots);
	SLOTS_EACH(slot, copy)
	slot->inherited = true;
}

static uint64_t address_of(const struct region_slot *slot, struct live_entry entry)
{
	return (uint64_t)slot->number << REGION_BITS | live_entry_offset(entry);
}

void live_table_each(const struct live_table *table, uint64_t since_us, live_visitor *visit, void *context)
{
	SLOTS_EACH(slot, table)
	{
		if (since_us && slot->inherited)
			continue;
		const struct region *region = slot->region;
		for (const struct live_entry *entry = region->entries;
		     entry <= region->entries + region->mask; entry++)
			if (entry->low && live_unpack(*entry).born_us >= since_us)
				visit(context, address_of(slot, *entry), live_unpack(*entry));
	}
}

static int compare_slots(const void *a, const void *b)
{
	return COMPARE((uint64_t)((const struct region_slot *)a)->number,
		       (uint64_t)((const struct region_slot *)b)->number);
}

static void visit_region_sorted(const struct region_slot *slot, live_visitor *visit, void *context)
{
	struct region *region = slot->region;
	uint64_t present[REGION_BYTES / 64] = { 0 };
	for (const struct live_entry *entry = region->entries; entry <= region->entries + region->mask;
	     entry++)
		present[live_entry_offset(*entry) / 64] |= (uint64_t)(entry->low != 0)
							   << live_entry_offset(*entry) % 64;
	for (uint32_t word = 0; word < LENGTH(present); word++) {
		for (uint64_t bits = present[word]; bits; bits &= bits - 1) {
			struct live_entry entry =
				*live_entry_at(region, word * 64 + (uint32_t)__builtin_ctzll(bits));
			visit(context, address_of(slot, entry), live_unpack(entry));
		}
	}
}

void live_table_each_sorted(const struct live_table *table, live_visitor *visit, void *context)
{
	SCOPED(array) ARRAY(struct region_slot) slots = { 0 };
	SLOTS_EACH(slot, table)
	array_add(&slots, *slot);
	array_sort(&slots, compare_slots);
	ARRAY_EACH(slot, &slots)
		visit_region_sorted(slot, visit, context);
}

bool live_table_find(const struct live_table *table, uint64_t address, struct block *out)
{
	const struct region_slot *slot = live_slot(table, address);
	const struct live_entry *entry =
		slot && slot->region ? live_entry_at(slot->region, live_offset(address)) : NULL;
	if (entry && entry->low)
		*out = live_unpack(*entry);
	return entry && entry->low;
}

void live_table_renumber(struct live_table *table, const uint32_t *new_sites, uint16_t version)
{
	SLOTS_EACH(slot, table)
	{
		struct region *region = slot->region;
		if (region->version == version)
			continue;
		region->version = version;
		for (struct live_entry *entry = region->entries; entry <= region->entries + region->mask;
		     entry++) {
			if (!entry->low)
				continue;
			struct block block = live_unpack(*entry);
			block.site = new_sites[block.site];
			*entry = live_pack(live_entry_offset(*entry), block);
		}
	}
}
