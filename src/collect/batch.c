#include "collect/batch.h"

#include "base/memory.h"
#include "collect/reader.h"
#include "collect/shards.h"

enum {
	SERIAL_EVENTS = 192,
	LOOKAHEAD = 8
};

static void make_room(struct batch *batch, size_t count)
{
	free(batch->events);
	batch->next = batch->events = NEW_ARRAY(struct event, count);
	batch->limit = batch->events + count;
}

void batch_init(struct batch *batch)
{
	*batch = (struct batch){ 0 };
	make_room(batch, SERIAL_EVENTS);
}

void batch_free(struct batch *batch)
{
	shards_free(batch->shards);
	free(batch->events);
}

void batch_set_threads(struct batch *batch, unsigned count)
{
	shards_free(batch->shards);
	batch->shards = count > 1 ? shards_new(count) : NULL;
	make_room(batch, batch->shards ? SHARDED_EVENTS : SERIAL_EVENTS);
}

static void change_tables(const struct batch *batch, const struct books *books)
{
	struct event *const end = batch->next, *ahead = batch->events;
	for (struct event *event = batch->events; event < end; event++) {
		for (; ahead < end && ahead <= event + LOOKAHEAD; ahead++)
			live_table_prefetch(&ahead->reader->actor.image->heap, ahead->address);
		__builtin_prefetch(&books->accounts[event->site]);
		// A block that is freed by the very next event never enters the table.
		if (event->type == RECORD_ALLOC && event + 1 < end && event[1].address == event->address &&
		    event[1].type == RECORD_FREE && event[1].reader == event->reader) {
			event->gone.site = 0;
			event[1].gone = event_block(event, &books->calendar);
			event++;
			continue;
		}
		event_change_table(event, &books->calendar);
		__builtin_prefetch(&books->accounts[event->gone.site]);
	}
}

static inline void book_event(struct batch *batch, struct books *books, const struct event *event)
{
	struct reader *reader = event->reader;
	const struct actor actor = reader->actor;
	books->calendar.now_us = event->time_us;
	books->time = event->time_us * NS_PER_US;
	if (event_allocates(event)) {
		struct block block = event_block(event, &books->calendar);
		if (event->type == RECORD_RESIZED)
			reader_finish_resize(reader, event->address, block);
		if (__builtin_expect(event->gone.site != 0, 0))
			block_contradicted(actor, RESOURCE_HEAP, event->address, event->gone);
		block_count_birth(actor, RESOURCE_HEAP, event->address, block);
		return;
	}

	bool is_own = event->gone.site && !block_is_inherited(actor.image, event->gone);
	if (event->type == RECORD_RESIZING)
		reader_begin_resize(reader, event->address, event->gone);
	if (__builtin_expect(!is_own, 0)) {
		batch->unknown_free_count += !event->gone.site;
		return;
	}
	block_release(actor, RESOURCE_HEAP, event->address, event->gone);
	if (event->type == RECORD_FREE)
		block_bury(actor, RESOURCE_HEAP, event->address, event->gone);
}

void batch_enter_events(struct batch *batch, struct books *books)
{
	uint64_t now_us = books->calendar.now_us, time = books->time;
	if (batch->shards && batch->next - batch->events >= SHARDED_MIN_EVENTS) {
		shards_enter(batch->shards, batch, books);
	} else {
		change_tables(batch, books);
		for (const struct event *event = batch->events, *end = batch->next; event < end; event++)
			book_event(batch, books, event);
	}
	batch->next = batch->events;
	books->calendar.now_us = now_us;
	books->time = time;
}
