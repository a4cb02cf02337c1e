/// Heap events in their one order, waiting to be entered.
///
/// Entering them together lets each step load its memory well ahead: first all changes to the live
/// tables, then the books. Whatever else reads or changes either must call batch_enter() first.
#pragma once

#include "collect/accounts/blocks.h"

struct reader;

struct event {
	struct reader *reader;
	uint64_t address;
	uint64_t time_us;
	uint64_t size : 56, type : 8; ///< RECORD_ALLOC, RECORD_FREE, RECORD_RESIZING or RECORD_RESIZED.
	struct block
		gone; ///< What left the table: the block freed or, in a contradiction, replaced. Or site 0.
	uint32_t site; ///< Of a new block.
};

struct batch {
	struct event *events;
	struct event *next, *limit;
	uint64_t unknown_free_count;
};

void batch_init(struct batch *batch);
void batch_free(struct batch *batch);

void batch_enter_events(struct batch *batch, struct accounts *accounts);
/// Enters one event, whose table has been changed, at the books' present time.
void batch_account_event(struct batch *batch, struct accounts *accounts, const struct event *event);

static inline void batch_enter(struct batch *batch, struct accounts *accounts)
{
	if (batch->next != batch->events)
		batch_enter_events(batch, accounts);
}

/// Puts the event's block in its table or takes it out, and sets `gone`.
void event_change_table(struct event *event, const struct time_slots *slots);

static inline bool event_allocates(const struct event *event)
{
	_Static_assert(RECORD_ALLOC % 2 == 1 && RECORD_RESIZED % 2 == 1 && RECORD_FREE % 2 == 0 &&
			       RECORD_RESIZING % 2 == 0,
		       "");
	return event->type % 2;
}

static inline struct block event_block(const struct event *event, const struct time_slots *slots)
{
	return (struct block){ event->size & BLOCK_MAX_BYTES, event->time_us, event->site, slots->slot };
}
