/// The hash tables that hold a process's live blocks by address.
#include "account/live_table.h"

#include "account/live_regions.h"
#include "base/array.h"
#include "base/memory.h"
#include "base/scope.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

enum {
	FIRST_REGION_COUNT = 4,
	CACHE_LINE_BYTES = 64,
};

/// Lies just before a region's buckets.
struct buckets_header {
	void *allocation;
	_Atomic uint32_t owners;
	uint16_t version; ///< Of the site numbers; see live_table_renumber().
};

static struct buckets_header *header_of(const struct region *region)
{
	return (struct buckets_header *)region->buckets - 1;
}

static uint16_t limit_of(size_t bucket_count)
{
	return (uint16_t)(bucket_count <= 2 ? bucket_count * BUCKET_ENTRIES : bucket_count * 11 / 2);
}

static void give_buckets(struct region *region, size_t bucket_count)
{
	// malloc's alignment is that of the header, so a cache line has room for both it and the padding.
	char *allocation = memory_resize(NULL, 1, CACHE_LINE_BYTES + bucket_count * sizeof(struct bucket));
	region->buckets =
		(struct bucket *)(allocation + CACHE_LINE_BYTES - (uintptr_t)allocation % CACHE_LINE_BYTES);
	region->bucket_count = (uint16_t)bucket_count;
	region->limit = limit_of(bucket_count);
	region->shared = region->inherited = false;
	region->taken = NULL;
	*header_of(region) = (struct buckets_header){ allocation, 1 };
	for (size_t i = 0; i < bucket_count; i++)
		memset(&region->buckets[i], 0, offsetof(struct bucket, entries));
}

static void release_buckets(const struct region *region)
{
	struct buckets_header *header = header_of(region);
	if (header->owners == 1 || --header->owners == 0)
		free(header->allocation);
	free(region->taken);
}

static struct bucket *next_bucket(const struct region *region, struct bucket *bucket)
{
	return bucket + 1 == region->buckets + region->bucket_count ? region->buckets : bucket + 1;
}

static void insert(const struct region *region, uint16_t tag, struct live_entry entry)
{
	struct bucket *bucket = live_bucket(region, tag);
	unsigned free;
	for (; !(free = bucket_match(bucket, 0)); bucket = next_bucket(region, bucket))
		bucket->overflow_count++;
	bucket_set_tag(bucket, first_match(free), tag);
	bucket->entries[first_match(free)] = entry;
}

static void remove_entry(const struct region *region, struct bucket *bucket, unsigned index)
{
	for (struct bucket *passed = live_bucket(region, bucket->tags[index]); passed != bucket;
	     passed = next_bucket(region, passed))
		passed->overflow_count--;
	bucket->tags[index] = 0;
}

/// The bucket that holds the tag, or NULL.
static struct bucket *search(const struct region *region, uint16_t tag)
{
	if (!region || !region->count)
		return NULL;
	struct bucket *bucket = live_bucket(region, tag);
	for (unsigned tries = region->bucket_count; !bucket_match(bucket, tag);
	     bucket = next_bucket(region, bucket))
		if (!bucket->overflow_count || !--tries)
			return NULL;
	return bucket_match(bucket, tag) & taken_from(region, bucket) ? NULL : bucket;
}

static struct live_entry *entry_of(struct bucket *bucket, uint16_t tag)
{
	return &bucket->entries[first_match(bucket_match(bucket, tag))];
}

/// For a pass over all regions' headers: starts loading that of a later one. Its place may be free.
static inline __attribute__((always_inline)) void prefetch_later_header(const struct live_shard *shard,
									const struct region *region)
{
	const struct region *later = &shard->regions[(size_t)(region - shard->regions + 32) & shard->mask];
	__builtin_prefetch((const void *)((uintptr_t)later->buckets - sizeof(struct buckets_header)), 1);
}

/// Declares `region` as a pointer to each region of a table, for work on their headers.
#define HEADERS_EACH(region, table) \
	PLACES_EACH(region, table) \
		if (prefetch_later_header(shard_, region), region->buckets)

static size_t buckets_for(size_t count)
{
	return count <= BUCKET_ENTRIES ? 1 : (count * 2 + 10) / 11;
}

static void remove_taken(const struct region *region, const uint16_t *taken)
{
	for (size_t i = 0; taken && i < region->bucket_count; i++)
		for (unsigned marks = taken[i]; marks; marks &= marks - 1)
			remove_entry(region, &region->buckets[i], first_match(marks));
}

static void resize_region(struct region *region, size_t bucket_count)
{
	const struct region old = *region;
	give_buckets(region, bucket_count);
	header_of(region)->version = header_of(&old)->version;
	if (bucket_count == old.bucket_count && old.count > old.limit / 4) {
		memcpy(region->buckets, old.buckets, bucket_count * sizeof *old.buckets);
		remove_taken(region, old.taken);
	} else {
		ENTRIES_EACH(bucket, i, &old)
			insert(region, bucket->tags[i], bucket->entries[i]);
	}
	release_buckets(&old);
}

static void own_region(struct region *region)
{
	if (!region->shared)
		return;
	if (header_of(region)->owners > 1)
		resize_region(region, region->bucket_count);
	remove_taken(region, region->taken);
	free(TAKE(region->taken));
	region->shared = region->inherited = false;
}

/// Regions keep their size while blocks come and go. They are dropped or shrunk only here, when the
/// directory is full, which is when the heap has moved on to new addresses.
static void rebuild_shard(struct live_table *table, struct live_shard *shard)
{
	SCOPED(memory) struct region *old = shard->regions;
	const struct region *end = old ? old + shard->mask + 1 : NULL;
	shard->count = 0;
	for (struct region *region = old; region < end; region++) {
		if (region->buckets && !region->count) {
			release_buckets(region);
			region->buckets = NULL;
		} else if (region->count < region->limit / 8 && !region->shared) {
			resize_region(region, buckets_for(2 * (size_t)region->count));
		}
		shard->count += region->buckets != NULL;
	}
	for (shard->mask = GREATER(shard->mask, FIRST_REGION_COUNT - 1u); shard->count > shard->mask / 3;)
		shard->mask = 2 * shard->mask + 1;
	shard->regions = NEW_ARRAY(struct region, shard->mask + 1);
	for (const struct region *region = old; region < end; region++) {
		if (region->buckets)
			*live_region(table, region->number << REGION_BITS) = *region;
	}
}

/// A heap that grows fills one region like the last, so starting at that size saves the regrowing.
static size_t likely_count(const struct live_table *table, uint64_t address, uint64_t size)
{
	// Only this shard may be read, since other threads may be changing the others.
	uint64_t newest = table->newest[live_shard_of(address)];
	if (size >= REGION_BYTES / 8 || !newest || newest >> WINDOW_BITS != address >> WINDOW_BITS)
		return 0;
	const struct region *last = live_region(table, newest);
	return last->count + last->count / 16u;
}

unsigned live_table_window(const struct live_table *table, uint64_t address)
{
	return map_get(&table->windows, address >> WINDOW_BITS);
}

static void note_window(struct live_table *table, uint64_t address)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; // A window has regions of every shard.
	uint64_t in_page = address % 4096;
	pthread_mutex_lock(&mutex);
	map_put(&table->windows, address >> WINDOW_BITS,
		live_table_window(table, address) | WINDOW_HAD_BLOCK |
			(in_page & (in_page - 1) ? WINDOW_HAD_PACKED_BLOCK : 0));
	pthread_mutex_unlock(&mutex);
}

static struct region *add_region(struct live_table *table, uint64_t address, uint64_t size)
{
	note_window(table, address);
	struct live_shard *shard = &table->shards[live_shard_of(address)];
	if (shard->count >= shard->mask / 2)
		rebuild_shard(table, shard);
	size_t bucket_count = buckets_for(likely_count(table, address, size));
	struct region *region = live_region(table, address);
	region->number = address >> REGION_BITS;
	give_buckets(region, bucket_count);
	shard->count++;
	table->newest[live_shard_of(address)] = address;
	return region;
}

bool live_table_put_slowly(struct live_table *table, uint64_t address, struct live_entry entry,
			   struct block *replaced)
{
	struct region *region = live_region(table, address);
	if (!region || !region->buckets)
		region = add_region(table, address, live_unpack(entry).size);
	else if (region->count == region->limit)
		resize_region(region, region->bucket_count + region->bucket_count / 2u + 1);
	own_region(region);

	uint16_t tag = live_tag(address);
	struct bucket *bucket = search(region, tag);
	if (bucket) {
		*replaced = live_unpack(*entry_of(bucket, tag));
		*entry_of(bucket, tag) = entry;
		return true;
	}
	insert(region, tag, entry);
	region->count++;
	return false;
}

bool live_table_take_slowly(struct live_table *table, uint64_t address, struct block *out)
{
	struct region *region = live_region(table, address);
	uint16_t tag = live_tag(address);
	struct bucket *bucket = search(region, tag);
	if (!bucket)
		return false;
	if (region->shared && !region->taken && header_of(region)->owners == 1)
		own_region(region);
	unsigned match = bucket_match(bucket, tag);
	*out = live_unpack(bucket->entries[first_match(match)]);
	region->count--;
	if (!region->shared) {
		remove_entry(region, bucket, first_match(match));
		return true;
	}
	if (!region->taken)
		region->taken = NEW_ARRAY(uint16_t, region->bucket_count);
	region->taken[bucket - region->buckets] |= match;
	return true;
}

bool live_table_find(const struct live_table *table, uint64_t address, struct block *out)
{
	struct bucket *bucket = search(live_region(table, address), live_tag(address));
	if (bucket)
		*out = live_unpack(*entry_of(bucket, live_tag(address)));
	return bucket;
}

void live_table_free(struct live_table *table)
{
	HEADERS_EACH(region, table)
		release_buckets(region);
	for (int i = 0; i < LIVE_SHARD_COUNT; i++)
		free(table->shards[i].regions);
	map_free(&table->windows);
	*table = (struct live_table){ 0 };
}

void live_table_share(struct live_table *table, struct live_table *copy)
{
	HEADERS_EACH(region, table) {
		region->shared = true;
		header_of(region)->owners++;
	}
	*copy = *table;
	if (table->windows.slots)
		copy->windows.slots = memory_copy(table->windows.slots,
						  table->windows.capacity * sizeof *table->windows.slots);
	for (struct live_shard *shard = copy->shards; shard < copy->shards + LIVE_SHARD_COUNT; shard++)
		if (shard->regions)
			shard->regions =
				memory_copy(shard->regions, (shard->mask + 1) * sizeof *shard->regions);
	REGIONS_EACH(region, copy) {
		region->inherited = true;
		if (region->taken)
			region->taken =
				memory_copy(region->taken, region->bucket_count * sizeof *region->taken);
	}
}

void live_table_unshare(struct live_table *table)
{
	REGIONS_EACH(region, table)
		own_region(region);
}

size_t live_table_unshared_bytes(const struct live_table *table)
{
	size_t bucket_count = 0;
	HEADERS_EACH(region, table)
		bucket_count += header_of(region)->owners == 1 ? region->bucket_count : 0;
	return bucket_count * sizeof(struct bucket);
}

void live_table_renumber(struct live_table *table, const uint32_t *new_sites, uint16_t version)
{
	REGIONS_EACH(region, table) {
		if (header_of(region)->version == version)
			continue;
		header_of(region)->version = version;
		// What this table has taken may still be in another.
		const struct region whole = { .buckets = region->buckets,
					      .bucket_count = region->bucket_count };
		ENTRIES_EACH(bucket, i, &whole) {
			struct block block = live_unpack(bucket->entries[i]);
			block.site = new_sites[block.site];
			bucket->entries[i] = live_pack(block);
		}
	}
}
