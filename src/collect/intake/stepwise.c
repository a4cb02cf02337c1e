#include "collect/intake/stepwise.h"

#include "collect/intake/reader.h"

/// The moment N lies just before the allocation that takes the count beyond N.
static void count_time(struct books *books, const struct event *event)
{
	struct amount amount = books_weigh(&books->accounts[event->site], event->address,
					   event_block(event, &books->calendar));
	uint64_t step = books->time_unit == TIME_CALLS ? amount.count : amount.bytes;
	if (!step)
		return;
	books->time += step - 1;
	if (books->time >= books->chart.next_time)
		books_pass_boundaries(books);
	books->time++;
}

static void log_event(struct collector *collector, const struct event *event)
{
	const struct reader *reader = event->reader;
	struct log_event entry = { .kind = event_allocates(event) ? LOG_ALLOCATE : LOG_RELEASE,
				   .thread = reader->actor.thread,
				   .id = event->address,
				   .is_resize =
					   event->type == RECORD_RESIZING || event->type == RECORD_RESIZED };
	if (entry.kind == LOG_ALLOCATE) {
		entry.size = event->size;
		entry.site = event->site;
	} else {
		entry.is_stray = !event->gone.site || block_is_inherited(reader->actor.image, event->gone);
		// The stack of a release is sent just before it.
		entry.node = collector->settings.wants_free_stacks
				     ? reader->path.items[reader->path.count - 1]
				     : 0;
	}
	journal_add(collector->books->journal, reader->actor.image, entry);
}

void stepwise_enter_batch(struct collector *collector)
{
	struct batch *batch = &collector->batch;
	struct books *books = collector->books;
	const struct triggers *triggers = &collector->triggers;
	uint64_t now_us = books->calendar.now_us, earliest_us = 0;
	for (struct event *event = batch->events; event < batch->next; event++) {
		// A boundary within the batch has moved the clock on.
		books->calendar.now_us = GREATER(event->time_us, earliest_us);
		if (books->time_unit == TIME_NS)
			books->time = books->calendar.now_us * NS_PER_US;
		else if (event_allocates(event))
			count_time(books, event);
		event->time_us = books->calendar.now_us;

		event_change_table(event, &books->calendar);
		batch_book_event(batch, books, event);
		if (books->journal)
			log_event(collector, event);
		uint64_t live_bytes = books->totals[RESOURCE_HEAP].live_bytes;
		if (live_bytes < triggers->heap_low_bytes || live_bytes >= triggers->heap_high_bytes)
			triggers_see_heap(collector, live_bytes);
		earliest_us = books->calendar.now_us;
	}
	batch->next = batch->events;
	books->calendar.now_us = GREATER(now_us, earliest_us);
	if (books->time_unit == TIME_NS)
		books->time = books->calendar.now_us * NS_PER_US;
}
