#include "collect/intake/batch.h"

#include "base/memory.h"
#include "collect/intake/reader.h"

enum {
	BATCH_EVENTS = 192,
	LOOKAHEAD = 24,
	LARGE_SHARD_REGIONS = 256
};

void batch_init(struct batch *batch)
{
	*batch = (struct batch){ 0 };
	batch->next = batch->events = NEW_ARRAY(struct event, BATCH_EVENTS);
	batch->limit = batch->events + BATCH_EVENTS;
}

void batch_free(struct batch *batch)
{

	free(batch->events);
}

void event_change_table(struct event *event, const struct time_slots *slots)
{
	struct live_table *table = &event->reader->actor.image->heap;
	event->gone.site = 0;
	if (event_allocates(event))
		live_table_put(table, event->address, event_block(event, slots), &event->gone);
	else
		live_table_take(table, event->address, &event->gone);
}

/// Only a large heap has a directory that does not stay in the cache.
static void prefetch_regions(const struct batch *batch)
{
	if (batch->events->reader->actor.image->heap.shards[0].count < LARGE_SHARD_REGIONS)
		return;
	for (const struct event *event = batch->events; event < batch->next; event++)
		live_region_prefetch(&event->reader->actor.image->heap, event->address);
	__asm__ volatile(""); // Or the compiler drops a function that only prefetches.
}

/// Changes the tables for events from `event` on, and stops after one that may have moved regions.
static struct event *change_tables(struct event *event, const struct event *end,
				   const struct accounts *accounts)
{
	struct live_place places[LOOKAHEAD], *place = places;
	end = LESSER(end, event + LOOKAHEAD);
	for (const struct event *ahead = event; ahead < end; ahead++)
		*place++ = live_table_place(&ahead->reader->actor.image->heap, ahead->address);

	for (place = places; event < end; event++, place++) {
		bool allocates = event_allocates(event);
		event->gone.site = 0;
		if (allocates ? live_place_put(*place, event->address, event_block(event, &accounts->clock))
			      : live_place_take(*place, event->address, &event->gone)) {
			__builtin_prefetch(&accounts->sites[allocates ? event->site : event->gone.site]);
			continue;
		}
		bool may_move = allocates && !live_place_has_room(*place);
		event_change_table(event, &accounts->clock);
		if (may_move)
			return event + 1;
	}
	return event;
}

void batch_account_event(struct batch *batch, struct accounts *accounts, const struct event *event)
{
	struct reader *reader = event->reader;
	const struct actor actor = reader->actor;
	if (event_allocates(event)) {
		struct block block = event_block(event, &accounts->clock);
		if (event->type == RECORD_RESIZED)
			reader_finish_resize(reader, event->address, block);
		if (__builtin_expect(event->gone.site != 0, 0))
			block_contradicted(actor, RESOURCE_HEAP, event->address, event->gone);
		block_count_allocation(actor, RESOURCE_HEAP, event->address, block);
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
		block_record_free(actor, RESOURCE_HEAP, event->address, event->gone);
}

static void account_event(struct batch *batch, struct accounts *accounts, const struct event *event)
{
	accounts->clock.now_us = event->time_us;
	accounts->time = event->time_us * NS_PER_US;
	batch_account_event(batch, accounts, event);
}

/// The sums that every event changes, while they are kept in registers.
struct run_sums {
	uint64_t live_bytes, thread_bytes;
	uint64_t high_bytes, high_time_us; ///< The most that was live after an allocation of the run.
	uint64_t thread_high_bytes;
	struct amount allocated;
};

static void store_sums(struct accounts *accounts, struct actor actor, struct run_sums sums)
{
	struct gauge *total = &accounts->totals[RESOURCE_HEAP], *process = &actor.image->process->heap;
	struct thread_account *thread = &accounts->threads.items[actor.thread];
	if (sums.allocated.count) {
		// To the high point and then down, which has the same effect as all the steps.
		uint64_t rise = sums.high_bytes - total->live_bytes;
		gauge_add(process, rise, sums.high_time_us * NS_PER_US);
		gauge_add(total, rise, sums.high_time_us * NS_PER_US);
		raise_to(&accounts->chart.current.heap_bytes, sums.high_bytes);
	}
	process->live_bytes += sums.live_bytes - total->live_bytes;
	total->live_bytes = sums.live_bytes;
	thread->live_bytes = sums.thread_bytes;
	raise_to(&thread->peak_bytes, sums.thread_high_bytes);
	accounts->chart.current.calls += sums.allocated.count;
	accounts->chart.current.allocated_bytes += sums.allocated.bytes;
}

/// Does what account_event() would, faster, for as long as the events are one thread's and ordinary.
/// Returns the first that is not.
static const struct event *account_run(struct accounts *accounts, const struct event *event,
				       const struct event *end)
{
	struct reader *const reader = event->reader;
	const struct actor actor = reader->actor;
	if (actor.image->is_exiting || event + 1 == end || event[1].reader != reader)
		return event;
	struct thread_account *const threads = accounts->threads.items;
	struct site_account *const sites = accounts->sites;
	const uint64_t image_born_us = actor.image->born_us;
	uint64_t peak_bytes = accounts->totals[RESOURCE_HEAP].peak_bytes;
	struct run_sums sums = { accounts->totals[RESOURCE_HEAP].live_bytes,
				 threads[actor.thread].live_bytes };

	for (; event < end && event->reader == reader; event++) {
		if (event_allocates(event)) {
			struct site_account *account = &sites[event->site];
			uint64_t size = event->size & BLOCK_MAX_BYTES;
			if (__builtin_expect(event->gone.site | account->sample_bytes, 0))
				break;
			if (event->type == RECORD_RESIZED) {
				accounts->clock.now_us = event->time_us;
				reader_finish_resize(reader, event->address,
						     event_block(event, &accounts->clock));
			}
			account_hold(account, peak_bytes, (struct amount){ 1, size });
			threads[actor.thread].latest[RESOURCE_HEAP] = event->address + 1;
			amount_add(&sums.allocated, (struct amount){ 1, size });
			sums.live_bytes += size;
			sums.high_time_us =
				sums.live_bytes > sums.high_bytes ? event->time_us : sums.high_time_us;
			raise_to(&sums.high_bytes, sums.live_bytes);
			raise_to(&peak_bytes, sums.live_bytes);
			raise_to(&sums.thread_high_bytes, sums.thread_bytes += size);
			continue;
		}

		const struct block gone = event->gone;
		struct site_account *account = &sites[gone.site];
		if (__builtin_expect(!gone.site || account->sample_bytes || gone.born_us < image_born_us, 0))
			break;
		account_release(account, peak_bytes, (struct amount){ 1, gone.size });
		sums.live_bytes -= gone.size;
		sums.thread_bytes -= account->thread == actor.thread ? gone.size : 0;
		threads[account->thread].live_bytes -=
			gone.size; // Our own thread's is overwritten at the end.
		accounts->clock.now_us = event->time_us;
		if (event->type == RECORD_RESIZING)
			reader_begin_resize(reader, event->address, gone);
		else
			lifetime_log_add(
				&accounts->freed,
				block_lifetime(actor, RESOURCE_HEAP, event->address, gone, account->thread),
				(struct amount){ 1, gone.size });
	}
	store_sums(accounts, actor, sums);
	return event;
}

void batch_enter_events(struct batch *batch, struct accounts *accounts)
{
	uint64_t now_us = accounts->clock.now_us, time = accounts->time;

	prefetch_regions(batch);
	for (struct event *event = batch->events; event < batch->next;)
		event = change_tables(event, batch->next, accounts);
	for (const struct event *event = batch->events; event < batch->next;) {
		event = account_run(accounts, event, batch->next);
		if (event < batch->next)
			account_event(batch, accounts, event++);
	}
	batch->next = batch->events;
	accounts->clock.now_us = now_us;
	accounts->time = time;
}
