/// The data that the stages of parallel.h hand to each other. Private to src/account.
#pragma once

#include "account/parallel.h"

enum {
	MAX_SLICES = 64,
	ADDRESS_GROUPS = LIVE_SHARD_COUNT,
	THREAD_GROUPS = LIFETIME_PART_COUNT,
	// Fields are packed with shifts, since compilers assemble bit-fields through memory.
	INDEX_BITS = 21,
	SOURCE_BITS = 32 - INDEX_BITS,
	KIND_BITS = 2,
};
_Static_assert(PARALLEL_MAX_EVENTS < 1 << INDEX_BITS && PARALLEL_MAX_SOURCES <= 1 << SOURCE_BITS,
	       "both fit in a word");

/// An event on its way through the live tables.
struct table_event {
	uint64_t address;
	/// The new block, or the one that a free has taken out, whose site is 0 if there was none.
	struct live_entry block;
	/// For a free, its time from the step's start. For a new block, 0 or one more than the index in its
	/// group's `replaced`.
	uint32_t detail;
	uint16_t source, type;
};

/// An event's place in the order of time.
struct ordered_event {
	uint32_t key; ///< Its stamp while the slice is being sorted, and then its index among the table
		      ///< events.
	uint32_t origin; ///< Its source, above its index there in INDEX_BITS.
};

enum change_kind {
	CHANGE_ALLOCATE,
	CHANGE_FREE,
	CHANGE_BEGIN_RESIZE, ///< The block is no longer live, but its lifetime goes on.
	CHANGE_END_RESIZE, ///< Its lifetime ends.
};

/// What an event does to one block's site and thread.
struct site_change {
	uint64_t address;
	struct live_entry block;
	uint32_t time_and_kind; ///< Microseconds from the step's start, above KIND_BITS.
	uint32_t rank_and_source; ///< The event's place in the step, from 1, above SOURCE_BITS.
};

/// How a sum of bytes moved within a slice, from where it began.
struct movement {
	int64_t net_bytes, high_bytes;
	uint64_t high_time_us;
	uint32_t high_rank; ///< Of the first allocation that reached `high_bytes`; 0 if there was none.
};

/// A peak as it was before the step, and as it is after the event of that rank. The rank is 0 if it stayed.
struct peak_change {
	uint64_t old_bytes, new_bytes;
	uint32_t rank;
};

struct slice {
	_Alignas(128) uint32_t first, count; ///< Its part of the ordered events and of the table events.
	uint32_t table_starts[ADDRESS_GROUPS + 1], change_starts[THREAD_GROUPS + 1];
	struct movement heap;
	ARRAY(struct movement) processes;
	struct amount allocated;
	uint64_t unknown_free_count;
};

struct new_resize {
	struct block from, to;
	bool moved;
	uint32_t row;
};

/// What the task of one group leaves for later stages.
struct group {
	_Alignas(128) ARRAY(struct block) replaced; ///< Blocks that were live at the address of a new one.
	ARRAY(uint32_t) changed_sites; ///< For own_peaks.h.
	ARRAY(struct new_resize) new_resizes; ///< Between two sites that have no row yet.
};

/// One for each thread of the pool.
struct scratch {
	_Alignas(128) ARRAY(struct ordered_event) unsorted;
	ARRAY(struct site_change) changes;
	ARRAY(uint8_t) change_groups;
};

struct source_state {
	struct address_space *space;
	uint64_t born_us; ///< Of the space.
	uint32_t thread;
	uint32_t process; ///< In `processes`.
};

struct process_state {
	struct process_account *account;
	struct peak_change peak;
};

struct parallel {
	struct accounts *accounts;
	struct thread_pool *pool;
	struct scratch *scratch;
	struct parallel_step step;
	uint64_t start_us;
	uint32_t first_stamp, slice_stamps, slice_count;
	ARRAY(struct source_state) sources;
	ARRAY(struct process_state) processes;
	ARRAY(struct ordered_event) ordered;
	ARRAY(struct table_event) table_events;
	/// A slice's start at CHANGES_PER_EVENT times its `first`.
	ARRAY(struct site_change) changes;
	struct peak_change heap_peak, stretch_peak;
	struct slice slices[MAX_SLICES];
	struct group groups[GREATER((int)ADDRESS_GROUPS, (int)THREAD_GROUPS)];
};

enum {
	/// The end of a resize, the free of a block that was still live at the address, and the new block.
	CHANGES_PER_EVENT = 3
};

/// Each shard of a table belongs to one group. That depends on the process too, since forked ones use the
/// same addresses.
static inline uint32_t parallel_address_group(const struct source_state *source, uint64_t address)
{
	return (live_shard_of(address) + source->process) % ADDRESS_GROUPS;
}

static inline uint64_t parallel_time_us(const struct parallel *parallel, uint32_t stamp)
{
	const struct parallel_step *step = &parallel->step;
	uint64_t time_us = (uint64_t)((__uint128_t)(step->first_stamp + stamp) * step->us_per_stamp >> 40);
	return GREATER(time_us, parallel->start_us);
}

/// The block that a source's HEAP_RESIZING at `index` has taken from its table, once the tables are changed.
static inline const struct table_event *parallel_resizing(const struct parallel *parallel, uint32_t source,
							  size_t index)
{
	return &parallel->table_events.items[parallel->step.sources[source].events.items[index].site];
}

/// The four stages. Their context is the `struct parallel`.
pool_task parallel_sort_slice, parallel_change_tables, parallel_sum_slice, parallel_change_sites;
