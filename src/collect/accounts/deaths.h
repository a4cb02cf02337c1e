/// What became of each site's blocks: when they were born and died, how large they were and how long
/// they lived. A block is entered once, at its death. A small cache adds up equal deaths, what it evicts
/// goes to a log, and from time to time the log is sorted into rows with one key each.
#pragma once

#include "collect/accounts/calendar.h"
#include "collect/accounts/live_table.h"
#include "profile/profile.h"

/// The site is highest, so that keys sort by it.
union death_key {
	struct {
		uint64_t freed_elsewhere : 1, lifetime_class : 5, size_class : 6;
		uint64_t fate : 2, died : SLOT_BITS, born : SLOT_BITS;
		uint64_t site : 22;
	};
	uint64_t bits;
};

enum {
	MAX_SITES = 1 << 22,
	DEATH_CACHE_BITS = 12,
	KEY_LIFETIME_UNFREED = 31
};

struct death_row {
	union death_key key;
	struct amount amount;
};

struct death_rows {
	struct death_row *items;
	size_t count, capacity;
};

/// Used by one thread at a time.
struct death_log {
	struct death_row cache[1 << DEATH_CACHE_BITS];
	struct death_rows rows;
};

/// The sorted rows: `cells` have only a site, slots and a fate in their keys, and `shapes` only the rest.
struct deaths {
	struct death_rows cells, shapes;
};

static inline unsigned bit_length(uint64_t value)
{
	return 63 - (unsigned)__builtin_clzll(2 * value + 1);
}

static inline union death_key death_key_of(struct block block, const struct calendar *calendar,
					   enum fate fate, bool freed_elsewhere)
{
	uint64_t lifetime = bit_length((calendar->now_us - block.born_us) >> 10);
	lifetime = fate >= FATE_UNFREED              ? KEY_LIFETIME_UNFREED
		   : lifetime < KEY_LIFETIME_UNFREED ? lifetime
						     : KEY_LIFETIME_UNFREED - 1;
	// Shifts, since compilers assemble bit-fields through memory.
	return (union death_key){ .bits = (uint64_t)block.site << 42 | (uint64_t)block.born_slot << 28 |
					  (uint64_t)calendar->slot << 14 | (uint64_t)fate << 12 |
					  bit_length(block.size) << 6 | lifetime << 1 | freed_elsewhere };
}

static inline void death_log_add(struct death_log *log, union death_key key, struct amount amount)
{
	struct death_row *row = &log->cache[key.bits * 0x9e3779b97f4a7c15u >> (64 - DEATH_CACHE_BITS)];
	if (row->key.bits == key.bits) {
		amount_add(&row->amount, amount);
		return;
	}
	if (row->key.bits)
		array_add(&log->rows, *row);
	*row = (struct death_row){ key, amount };
}

/// Moves the cache to the rows.
void death_log_flush(struct death_log *log);

/// Empties the log into the sorted rows. `new_sites`, if not NULL, renumbers the sites of both.
void deaths_absorb(struct deaths *deaths, struct death_log *log, const struct calendar *calendar,
		   uint32_t site_count, const uint32_t *new_sites);

/// While there are more than `spare_count` cells beyond the least possible, joins the cells of the smallest
/// sites as far as the exact moments allow, and sets their `coarse[site]`.
void deaths_coarsen(struct deaths *deaths, const struct calendar *calendar, size_t spare_count, bool *coarse);

void deaths_copy(const struct deaths *deaths, struct deaths *copy);
void deaths_free(struct deaths *deaths);
