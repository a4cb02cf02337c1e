/// The blocks alive in one address space, by address. A zeroed table is empty.
///
/// Addresses are grouped in regions of 16 KiB, each a small hash table. Neighbours in the heap thus lie
/// close together here, growth never copies more than one region, and a copy of the whole table shares
/// a region until one side adds to it. A table is used by one thread at a time, except that several may
/// put and take blocks in different shards. Different copies may be used by different threads.
#pragma once

#include "base/map.h"

#include <stdbool.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum {
	REGION_BITS = 14,
	WINDOW_BITS = 26,
	LIVE_SHARD_BITS = 4,
	LIVE_SHARD_COUNT = 1 << LIVE_SHARD_BITS,
	BUCKET_ENTRIES = 7,
	BUCKET_MASK = 0x1555,
	TAG_USED = 0x8000
};

#define BLOCK_MAX_BYTES ((UINT64_C(1) << 47) - 1)

struct block {
	uint64_t size;
	uint64_t born_us; ///< Below 2^44.
	uint32_t site; ///< Never 0, and below 2^22.
	uint32_t born_slot; ///< Below 2^14.
};

/// A block in 16 bytes. From the highest bit, `low` holds the site and 42 bits of the size, and `high` holds
/// `born_us`, `born_slot` and the rest of the size.
struct live_entry {
	uint64_t low, high;
};

/// All tags are compared at once, so the usual lookup has no branch that depends on the contents.
struct bucket {
	uint16_t tags[BUCKET_ENTRIES]; ///< TAG_USED with the offset in the region, or 0.
	uint16_t overflow_count; ///< Entries that found this bucket full, and went on to a later one.
	struct live_entry entries[BUCKET_ENTRIES];
};

struct region {
	uint64_t number;
	struct bucket *buckets; ///< NULL in a free place of the directory.
	/// By bucket, as from bucket_match(): what has left this table but is still in the shared buckets. Or
	/// NULL. It spares a copy of the whole table when a program takes its heap apart.
	uint16_t *taken;
	uint16_t bucket_count, count;
	uint16_t limit; ///< It grows when it holds this many.
	bool shared; ///< Another table may own the buckets too.
	bool inherited; ///< Nothing was added since this table was copied from another.
};

struct live_shard {
	struct region *regions;
	uint32_t mask, count;
};

/// What is remembered of each 64 MiB of addresses, also after its blocks have gone.
enum window_history {
	WINDOW_HAD_BLOCK = 1 << 0,
	/// One whose place in its page was neither 0 nor a power of two, so that it had no mapping to itself.
	WINDOW_HAD_PACKED_BLOCK = 1 << 1,
};

struct live_table {
	struct live_shard shards[LIVE_SHARD_COUNT];
	uint64_t newest[LIVE_SHARD_COUNT]; ///< By shard, an address in the region that was added last.
	struct map windows; ///< Only the first block of each region is entered here.
};

void live_table_free(struct live_table *table);
/// Makes the empty `copy` hold the same blocks, in time proportional to the regions.
void live_table_share(struct live_table *table, struct live_table *copy);
/// Gives the table its own copy of every region that it shares.
void live_table_unshare(struct live_table *table);
/// The size of the regions that no other table holds. For a copy, that is what it has cost in copying.
size_t live_table_unshared_bytes(const struct live_table *table);

typedef void live_visitor(void *context, uint64_t address, struct block block);
/// Visits the blocks born at or after `since_us`, in no order. Above 0, that must not be earlier than the
/// making of this copy, which lets it skip the regions that were only inherited.
void live_table_each(const struct live_table *table, uint64_t since_us, live_visitor *visit, void *context);
/// Visits all blocks in the order of their addresses.
void live_table_each_sorted(const struct live_table *table, live_visitor *visit, void *context);

struct live_block {
	uint64_t address;
	struct live_entry entry;
};

typedef void live_list_visitor(void *context, const struct live_block *blocks, size_t count);
/// The same in lists of neighbours, which saves a call for each block.
void live_table_each_sorted_list(const struct live_table *table, live_list_visitor *visit, void *context);
/// Visits those from `first` to `last`, in no order.
void live_table_each_within(const struct live_table *table, uint64_t first, uint64_t last,
			    live_visitor *visit, void *context);
bool live_table_find(const struct live_table *table, uint64_t address, struct block *out);
/// The `window_history` of the window that holds the address.
unsigned live_table_window(const struct live_table *table, uint64_t address);
/// Replaces each site S by `new_sites[S]` in the regions that are not yet at `version`. It changes shared
/// regions in place, so it must be done to every copy at once.
void live_table_renumber(struct live_table *table, const uint32_t *new_sites, uint16_t version);

/// The general forms of the two inline functions at the end.
bool live_table_put_slowly(struct live_table *table, uint64_t address, struct live_entry entry,
			   struct block *replaced);
bool live_table_take_slowly(struct live_table *table, uint64_t address, struct block *out);

static inline uint64_t region_hash(uint64_t address)
{
	return (address >> REGION_BITS) * 0x9e3779b97f4a7c15u;
}

static inline unsigned live_shard_of(uint64_t address)
{
	return (unsigned)(region_hash(address) >> (64 - LIVE_SHARD_BITS));
}

static inline uint32_t shard_home(const struct live_shard *shard, uint64_t address)
{
	return (uint32_t)((uint64_t)(uint32_t)(region_hash(address) >> (32 - LIVE_SHARD_BITS)) *
				  (shard->mask + 1) >>
			  32);
}

/// Starts loading what live_region() will read.
static inline __attribute__((always_inline)) void live_region_prefetch(const struct live_table *table,
								       uint64_t address)
{
	const struct live_shard *shard = &table->shards[live_shard_of(address)];
	__builtin_prefetch((const void *)((uintptr_t)shard->regions +
					  shard_home(shard, address) * sizeof(struct region)));
}

/// The region, or the free place where it belongs. NULL in a shard that has never been used.
static inline struct region *live_region(const struct live_table *table, uint64_t address)
{
	const struct live_shard *shard = &table->shards[live_shard_of(address)];
	if (__builtin_expect(!shard->regions, 0))
		return NULL;
	for (uint32_t i = shard_home(shard, address);; i = (i + 1) & shard->mask) {
		struct region *region = &shard->regions[i];
		if (__builtin_expect(region->number == address >> REGION_BITS, 1) || !region->buckets)
			return region;
	}
}

static inline uint16_t live_tag(uint64_t address)
{
	return (address & ((1 << REGION_BITS) - 1)) | TAG_USED;
}

static inline struct bucket *live_bucket(const struct region *region, uint16_t tag)
{
	// The golden ratio, divided by the usual alignment, spreads evenly spaced blocks almost perfectly.
	return &region->buckets[(uint64_t)(tag * 0x59e3779bu) * region->bucket_count >> 32];
}

/// Bit 2 * N is set if entry N has this tag.
static inline unsigned bucket_match(const struct bucket *bucket, uint16_t tag)
{
#ifdef __SSE2__
	__m128i tags = _mm_load_si128((const __m128i *)bucket);
	return (unsigned)_mm_movemask_epi8(_mm_cmpeq_epi16(tags, _mm_set1_epi16((short)tag))) & BUCKET_MASK;
#else
	unsigned matches = 0;
	for (unsigned i = 0; i < BUCKET_ENTRIES; i++)
		matches |= (unsigned)(bucket->tags[i] == tag) << 2 * i;
	return matches;
#endif
}

static inline unsigned first_match(unsigned matches)
{
	return (unsigned)__builtin_ctz(matches) / 2;
}

/// It stores all tags at once. A load of them all would have to wait long for the store of just one.
static inline void bucket_set_tag(struct bucket *bucket, unsigned index, uint16_t tag)
{
#ifdef __SSE2__
	static const _Alignas(32) uint16_t lanes[16] = { [BUCKET_ENTRIES] = UINT16_MAX };
	__m128i lane = _mm_loadu_si128((const __m128i *)(lanes + BUCKET_ENTRIES - index));
	__m128i others = _mm_andnot_si128(lane, _mm_load_si128((const __m128i *)bucket));
	_mm_store_si128((__m128i *)bucket,
			_mm_or_si128(others, _mm_and_si128(lane, _mm_set1_epi16((short)tag))));
#else
	bucket->tags[index] = tag;
#endif
}

static inline struct live_entry live_pack(struct block block)
{
	return (struct live_entry){ (uint64_t)block.site << 42 | (block.size & UINT64_MAX >> 22),
				    block.born_us << 20 | block.born_slot << 6 | block.size >> 42 };
}

/// Whether the size needs bits of `high`.
static inline bool live_is_huge(struct live_entry entry)
{
	return entry.high & 0x3f;
}

/// For an entry that is not huge.
static inline struct block live_unpack_usual(struct live_entry entry)
{
	return (struct block){ entry.low & UINT64_MAX >> 22, entry.high >> 20, (uint32_t)(entry.low >> 42),
			       entry.high >> 6 & 0x3fff };
}

static inline struct block live_unpack(struct live_entry entry)
{
	struct block block = live_unpack_usual(entry);
	block.size |= (entry.high & 0x3f) << 42;
	return block;
}

/// Where an address belongs. It holds until a put for which live_place_has_room() is false.
struct live_place {
	struct region *region;
	struct bucket *bucket; ///< NULL if the table has no region for the address.
};

/// Also starts loading the bucket.
static inline struct live_place live_table_place(const struct live_table *table, uint64_t address)
{
	struct region *region = live_region(table, address);
	if (__builtin_expect(!region || !region->buckets, 0))
		return (struct live_place){ 0 };
	struct bucket *bucket = live_bucket(region, live_tag(address));
	__builtin_prefetch(bucket);
	__builtin_prefetch(&bucket->entries[BUCKET_ENTRIES - 1]);
	return (struct live_place){ region, bucket };
}

static inline bool live_place_has_room(struct live_place place)
{
	return place.bucket && place.region->count < place.region->limit && !place.region->shared;
}

/// These two do the usual case, and are false, with nothing changed, for any other.
static inline bool live_place_put(struct live_place place, uint64_t address, struct live_entry entry)
{
	struct bucket *bucket = place.bucket;
	if (__builtin_expect(!live_place_has_room(place), 0))
		return false;
	unsigned free = bucket_match(bucket, 0);
	if (__builtin_expect(!free || bucket_match(bucket, live_tag(address)) | bucket->overflow_count, 0))
		return false;
	bucket_set_tag(bucket, first_match(free), live_tag(address));
	bucket->entries[first_match(free)] = entry;
	place.region->count++;
	return true;
}

static inline bool live_place_take(struct live_place place, uint64_t address, struct live_entry *out)
{
	unsigned matches = place.bucket ? bucket_match(place.bucket, live_tag(address)) : 0;
	if (__builtin_expect(!matches, 0))
		return false;
	struct region *region = place.region;
	if (__builtin_expect(!region->shared, 1)) {
		bucket_set_tag(place.bucket, first_match(matches), 0);
	} else {
		if (!region->taken || region->taken[place.bucket - region->buckets] & matches)
			return false;
		region->taken[place.bucket - region->buckets] |= matches;
	}
	*out = place.bucket->entries[first_match(matches)];
	region->count--;
	return true;
}

/// Does live_place_put() with `*entry` if `puts`, and otherwise live_place_take() into it. It takes no branch
/// on which of them, since that is unpredictable.
static inline bool live_place_exchange(struct live_place place, uint64_t address, bool puts,
				       struct live_entry *entry)
{
	struct bucket *bucket = place.bucket;
	if (__builtin_expect(!bucket || place.region->shared, 0))
		return false;
	unsigned mask = -(unsigned)puts, same = bucket_match(bucket, live_tag(address));
	unsigned matches = (bucket_match(bucket, 0) & mask) | (same & ~mask);
	unsigned obstacles = same | bucket->overflow_count | (place.region->count >= place.region->limit);
	if (__builtin_expect((matches == 0) | (obstacles & mask), 0))
		return false;
	struct live_entry *places[] = { &bucket->entries[first_match(matches)], entry };
	*places[!puts] = *places[puts];
	bucket_set_tag(bucket, first_match(matches), live_tag(address) & mask);
	place.region->count += 2 * puts - 1;
	return true;
}

/// True is a contradiction: a block was live there already, and has been moved to `*replaced`.
static inline bool live_table_put(struct live_table *table, uint64_t address, struct block block,
				  struct block *replaced)
{
	return !live_place_put(live_table_place(table, address), address, live_pack(block)) &&
	       live_table_put_slowly(table, address, live_pack(block), replaced);
}

/// Moves the block at `address` to `*out`. False is normal for a block older than the recording.
static inline bool live_table_take(struct live_table *table, uint64_t address, struct block *out)
{
	struct live_entry entry;
	if (!live_place_take(live_table_place(table, address), address, &entry))
		return live_table_take_slowly(table, address, out);
	*out = live_unpack(entry);
	return true;
}
