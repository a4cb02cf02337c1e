/// When each site's blocks were allocated and freed, how large they were and how long they lived. A block is
/// entered once, when it is freed. A small cache adds up blocks with equal keys, what it evicts goes to a
/// log, and from time to time the log is sorted into rows with one key each.
#pragma once

#include "account/live_table.h"
#include "account/time_slots.h"
#include "profile/profile.h"

/// `born` and `died` are time slots. The site is highest, so that keys sort by it.
union lifetime_key {
	struct {
		uint64_t freed_elsewhere : 1, lifetime_class : 5, size_class : 6;
		uint64_t fate : 2, died : SLOT_BITS, born : SLOT_BITS;
		uint64_t site : 22;
	};
	uint64_t bits;
};

enum {
	MAX_SITES = 1 << 22,
	LIFETIME_CACHE_BITS = 12,
	LIFETIME_PART_COUNT = 16,
	KEY_LIFETIME_UNFREED = 31
};

struct lifetime_row {
	union lifetime_key key;
	struct amount amount;
};

struct lifetime_rows {
	struct lifetime_row *items;
	size_t count, capacity;
};

/// Used by one thread at a time.
struct lifetime_log {
	struct lifetime_row cache[1 << LIFETIME_CACHE_BITS];
	struct lifetime_rows rows;
};

/// The sorted rows: `cells` have only a site, slots and a fate in their keys, and `histogram` only the rest.
struct lifetimes {
	struct lifetime_rows cells, histogram;
	struct lifetime_part *parts; ///< LIFETIME_PART_COUNT of them, or NULL.
};

/// Rows that one thread logs and sorts while others do the same in other parts.
struct lifetime_part {
	struct lifetime_log log;
	struct lifetimes sorted;
};

static inline unsigned bit_length(uint64_t value)
{
	return 63 ^ (unsigned)__builtin_clzll(2 * value + 1);
}

static inline union lifetime_key lifetime_key_of(struct block block, const struct time_slots *slots,
						 enum fate fate, bool freed_elsewhere)
{
	uint64_t lifetime = bit_length((slots->now_us - block.born_us) >> 10);
	lifetime = fate >= FATE_UNFREED              ? KEY_LIFETIME_UNFREED
		   : lifetime < KEY_LIFETIME_UNFREED ? lifetime
						     : KEY_LIFETIME_UNFREED - 1;
	// Shifts, since compilers assemble bit-fields through memory.
	return (union lifetime_key){ .bits = (uint64_t)block.site << 42 | (uint64_t)block.born_slot << 28 |
					     (uint64_t)slots->slot << 14 | (uint64_t)fate << 12 |
					     bit_length(block.size) << 6 | lifetime << 1 | freed_elsewhere };
}

static inline struct lifetime_row *lifetime_log_place(struct lifetime_log *log, union lifetime_key key)
{
	return &log->cache[key.bits * 0x9e3779b97f4a7c15u >> (64 - LIFETIME_CACHE_BITS)];
}

/// Moves `*place` to the rows, and starts a new row there.
void lifetime_log_replace(struct lifetime_log *log, struct lifetime_row *place, union lifetime_key key,
			  struct amount amount);

static inline void lifetime_log_add(struct lifetime_log *log, union lifetime_key key, struct amount amount)
{
	struct lifetime_row *row = lifetime_log_place(log, key);
	if (__builtin_expect(row->key.bits == key.bits, 1))
		amount_add(&row->amount, amount);
	else
		lifetime_log_replace(log, row, key, amount);
}

/// Moves the cache to the rows.
void lifetime_log_flush(struct lifetime_log *log);

/// Makes sure that there are `parts`.
void lifetimes_add_parts(struct lifetimes *lifetimes);
/// Sorts the part's log if it has grown large.
void lifetime_part_compact(struct lifetime_part *part, const struct time_slots *slots, uint32_t site_count);
size_t lifetimes_cells_in_parts(const struct lifetimes *lifetimes);
/// Moves all that the parts hold to the sorted rows and the log, and frees them.
void lifetimes_join_parts(struct lifetimes *lifetimes, struct lifetime_log *log,
			  const struct time_slots *slots, uint32_t site_count);

/// Empties the log and the parts into the sorted rows. `new_sites`, if not NULL, renumbers the sites of both.
void lifetimes_absorb(struct lifetimes *lifetimes, struct lifetime_log *log, const struct time_slots *slots,
		      uint32_t site_count, const uint32_t *new_sites);

/// While there are more than `spare_count` cells beyond the least possible, joins the cells of the smallest
/// sites as far as the exact moments allow, and sets their `coarse[site]`.
void lifetimes_coarsen(struct lifetimes *lifetimes, const struct time_slots *slots, size_t spare_count,
		       bool *coarse);

void lifetimes_copy(const struct lifetimes *lifetimes, struct lifetimes *copy);
void lifetimes_free(struct lifetimes *lifetimes);
