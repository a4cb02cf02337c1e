/// Visits the blocks of a live table, in the order of their addresses or in none.
#include "account/live_regions.h"
#include "base/array.h"
#include "base/memory.h"
#include "base/scope.h"

#include <string.h>

enum {
	/// For an entry's distance from its region's first bucket, in entries. The other bits of 32 hold its
	/// offset.
	ENTRY_PLACE_BITS = 32 - REGION_BITS,
};
_Static_assert(sizeof(struct bucket) == 8 * sizeof(struct live_entry), "the tags take one entry's room");

static uint64_t address_of(const struct region *region, uint16_t tag)
{
	return region->number << REGION_BITS | (tag & (REGION_BYTES - 1));
}

/// Lists the region's entries, each as its offset above its place in ENTRY_PLACE_BITS, and returns how many.
/// `*offset_bits` gets every bit that an offset has. Meanwhile it starts loading the `next` region.
static size_t list_entries(const struct region *region, const struct region *next, uint32_t *list,
			   unsigned *offset_bits)
{
	size_t count = 0;
	unsigned bits = 0;
	for (uint32_t number = 0; number < region->bucket_count; number++) {
		const struct bucket *bucket = &region->buckets[number];
		unsigned used = ~(bucket_match(bucket, 0) | taken_from(region, bucket));
		__builtin_prefetch(&next->buckets[number]);
		__builtin_prefetch(&next->buckets[number].entries[BUCKET_ENTRIES - 1]);
		// No branch on which are in use: it is unpredictable.
#pragma GCC unroll 7
		for (unsigned i = 0; i < BUCKET_ENTRIES; i++) {
			bits |= bucket->tags[i];
			list[count] = ((uint32_t)bucket->tags[i] << ENTRY_PLACE_BITS) + number * 8 + i + 1;
			count += used >> 2 * i & 1;
		}
	}
	*offset_bits |= bits;
	return count;
}

static struct live_block listed_block(const struct region *region, uint32_t listed)
{
	return (struct live_block){
		region->number << REGION_BITS | listed >> ENTRY_PLACE_BITS,
		((const struct live_entry *)region->buckets)[listed % (1 << ENTRY_PLACE_BITS)]
	};
}

void live_table_each(const struct live_table *table, uint64_t since_us, live_visitor *visit, void *context)
{
	uint32_t list[REGION_BYTES + 1];
	unsigned offset_bits = 0;
	SCOPED(array) ARRAY(const struct region *) regions = { 0 };
	REGIONS_EACH(region, table)
		if (region->count && !(since_us && region->inherited))
			array_add(&regions, region);
	ARRAY_EACH(region, &regions) {
		const struct region *next = region[region + 1 < regions.items + regions.count];
		for (size_t i = 0, count = list_entries(*region, next, list, &offset_bits); i < count; i++) {
			struct live_block found = listed_block(*region, list[i]);
			if (live_unpack(found.entry).born_us >= since_us)
				visit(context, found.address, live_unpack(found.entry));
		}
	}
}

static void visit_within(const struct region *region, uint64_t first, uint64_t last, live_visitor *visit,
			 void *context)
{
	if (!region || !region->buckets || region->number < first >> REGION_BITS ||
	    region->number > last >> REGION_BITS)
		return;
	ENTRIES_EACH(bucket, i, region)
		if (address_of(region, bucket->tags[i]) - first <= last - first)
			visit(context, address_of(region, bucket->tags[i]), live_unpack(bucket->entries[i]));
}

void live_table_each_within(const struct live_table *table, uint64_t first, uint64_t last,
			    live_visitor *visit, void *context)
{
	uint64_t region_count = 0;
	for (size_t i = 0; i < LIVE_SHARD_COUNT; i++)
		region_count += table->shards[i].count;
	if ((last - first) >> REGION_BITS >= region_count) {
		REGIONS_EACH(region, table)
			visit_within(region, first, last, visit, context);
		return;
	}
	for (uint64_t number = first >> REGION_BITS; number <= last >> REGION_BITS; number++)
		visit_within(live_region(table, number << REGION_BITS), first, last, visit, context);
}

static int compare_regions(const void *a, const void *b)
{
	return COMPARE(((const struct region *)a)->number, ((const struct region *)b)->number);
}

/// Sorts the region's blocks into `out` by a bitmap of their offsets, which is made as dense as their
/// alignment allows. Meanwhile it starts loading the `next` region.
static size_t list_region_sorted(const struct region *region, const struct region *next,
				 struct live_block *out)
{
	uint32_t list[REGION_BYTES + 1];
	unsigned offset_bits = REGION_BYTES / 64;
	size_t count = list_entries(region, next, list, &offset_bits);
	unsigned shift = (unsigned)__builtin_ctz(offset_bits), word_count = REGION_BYTES / 64 >> shift;
	uint64_t present[REGION_BYTES / 64];
	uint32_t by_step[REGION_BYTES];
	memset(present, 0, word_count * sizeof *present);
	for (size_t i = 0; i < count; i++) {
		unsigned step = list[i] >> (ENTRY_PLACE_BITS + shift);
		present[step / 64] |= UINT64_C(1) << step % 64;
		by_step[step] = list[i];
	}
	for (unsigned word = 0; word < word_count; word++)
		for (uint64_t bits = present[word]; bits; bits &= bits - 1)
			*out++ = listed_block(region, by_step[word * 64 + (unsigned)__builtin_ctzll(bits)]);
	return count;
}

void live_table_each_sorted_list(const struct live_table *table, live_list_visitor *visit, void *context)
{
	SCOPED(array) ARRAY(struct region) regions = { 0 };
	size_t most = 0;
	REGIONS_EACH(region, table) {
		if (region->count)
			array_add(&regions, *region);
		most = GREATER(most, region->count);
	}
	array_sort(&regions, compare_regions);
	SCOPED(memory) struct live_block *blocks = memory_resize(NULL, most, sizeof *blocks);
	ARRAY_EACH(region, &regions) {
		const struct region *next = region + (region + 1 < regions.items + regions.count);
		visit(context, blocks, list_region_sorted(region, next, blocks));
	}
}

struct single_visits {
	live_visitor *visit;
	void *context;
};

static void visit_singly(void *context, const struct live_block *blocks, size_t count)
{
	const struct single_visits *visits = context;
	for (size_t i = 0; i < count; i++)
		visits->visit(visits->context, blocks[i].address, live_unpack(blocks[i].entry));
}

void live_table_each_sorted(const struct live_table *table, live_visitor *visit, void *context)
{
	live_table_each_sorted_list(table, visit_singly, &(struct single_visits){ visit, context });
}
