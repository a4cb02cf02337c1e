/// Allocations and frees of heap blocks, collected so that many can be entered in the accounts at once.
///
/// There are two paths with the same result. The plain one applies the rules of blocks.h to one event after
/// another. The fast one first changes the live tables for all events and then the accounts, so that each
/// step can load its memory well ahead. Whatever else reads or changes the accounts must call batch_enter()
/// first.
#pragma once

#include "account/blocks.h"

/// The odd ones bring a new block.
enum heap_event_type {
	HEAP_ALLOC = 1,
	HEAP_FREE = 2,
	HEAP_RESIZING = 4, ///< `realloc` is about to release the block.
	HEAP_RESIZED = 5, ///< It has returned this one.
};

struct heap_event {
	const struct actor *actor; ///< Must not change until the batch is entered.
	uint64_t address_and_type; ///< The type is the low byte.
	/// A new block, of the present time slot. For a free, entering the batch puts the block here that
	/// left the table, whose site is 0 if there was none.
	struct live_entry block;
	uint64_t time_us;
};

enum {
	BATCH_EVENTS = 256
};

/// The caller fills `*next++` until it reaches `limit`.
struct batch {
	struct accounts *accounts;
	struct heap_event *next, *limit;
	bool is_plain; ///< Never take the fast path.
	struct heap_event events[BATCH_EVENTS];
};

/// The accounts' observers and time unit must be set, since some of them need the plain path.
void batch_init(struct batch *batch, struct accounts *accounts);
void batch_enter_events(struct batch *batch);

/// `size` and `site` are those of a new block, and otherwise do not matter.
static inline struct heap_event heap_event_now(const struct actor *actor, const struct time_slots *clock,
					       uint64_t address_and_type, uint64_t size, uint32_t site)
{
	return (struct heap_event){ actor, address_and_type,
				    live_pack((struct block){ size & BLOCK_MAX_BYTES, clock->now_us, site,
							      clock->slot }),
				    clock->now_us };
}

static inline void batch_enter(struct batch *batch)
{
	if (batch->next != batch->events)
		batch_enter_events(batch);
}

/// Moves the accounts' clock on. A batch must not span a boundary in time, so it may be entered first.
static inline void batch_advance(struct batch *batch, uint64_t time_us)
{
	if (__builtin_expect(time_us * NS_PER_US >= batch->accounts->chart.next_time, 0))
		batch_enter(batch);
	accounts_advance(batch->accounts, time_us);
}
