#include "collect/intake/stepwise.h"

#include "collect/intake/reader.h"

/// The moment N lies just before the allocation that takes the count beyond N.
static void count_time(struct accounts *accounts, const struct event *event)
{
	struct amount amount = accounts_weigh(&accounts->sites[event->site], event->address,
					      event_block(event, &accounts->clock));
	uint64_t step = accounts->time_unit == TIME_CALLS ? amount.count : amount.bytes;
	if (!step)
		return;
	accounts->time += step - 1;
	if (accounts->time >= accounts->chart.next_time)
		accounts_pass_boundaries(accounts);
	accounts->time++;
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
		entry.is_unmatched =
			!event->gone.site || block_is_inherited(reader->actor.image, event->gone);
		// The stack of a release is sent just before it.
		entry.node = collector->settings.wants_free_stacks
				     ? reader->path.items[reader->path.count - 1]
				     : 0;
	}
	log_writer_add(collector->accounts->log_writer, reader->actor.image, entry);
}

void stepwise_enter_batch(struct collector *collector)
{
	struct batch *batch = &collector->batch;
	struct accounts *accounts = collector->accounts;
	const struct triggers *triggers = &collector->triggers;
	uint64_t now_us = accounts->clock.now_us, earliest_us = 0;
	for (struct event *event = batch->events; event < batch->next; event++) {
		// A boundary within the batch has moved the clock on.
		accounts->clock.now_us = GREATER(event->time_us, earliest_us);
		if (accounts->time_unit == TIME_NS)
			accounts->time = accounts->clock.now_us * NS_PER_US;
		else if (event_allocates(event))
			count_time(accounts, event);
		event->time_us = accounts->clock.now_us;

		event_change_table(event, &accounts->clock);
		batch_account_event(batch, accounts, event);
		if (accounts->log_writer)
			log_event(collector, event);
		uint64_t live_bytes = accounts->totals[RESOURCE_HEAP].live_bytes;
		if (live_bytes < triggers->heap_low_bytes || live_bytes >= triggers->heap_high_bytes)
			triggers_see_heap(collector, live_bytes);
		earliest_us = accounts->clock.now_us;
	}
	batch->next = batch->events;
	accounts->clock.now_us = GREATER(now_us, earliest_us);
	if (accounts->time_unit == TIME_NS)
		accounts->time = accounts->clock.now_us * NS_PER_US;
}
