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
	uint64_t address;
	uint64_t time_us;
	uint64_t size : 56, type : 8;
	/// Private. What left the table: the block that was freed, or one that was still live at a new
	/// block's address. Its site is 0 if there was none.
	struct block gone;
	uint32_t site; ///< Of a new block.
};

enum {
	BATCH_EVENTS = 192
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
