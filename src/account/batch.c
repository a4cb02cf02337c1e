/// Enters a batch of heap allocations and frees in the accounts, by a plain path or a fast one.
#include "account/batch.h"

#include "account/own_peaks.h"
#include "base/macros.h"

enum {

	LOOKAHEAD = 24,
	LARGE_SHARD_REGIONS = 256
};

void batch_init(struct batch *batch, struct accounts *accounts)
{
	const struct accounts_observers *observers = &accounts->observers;
	batch->accounts = accounts;
	batch->next = batch->events;
	// The stack of a free is its thread's latest, so the free must be entered before the next stack
	// arrives.
	batch->limit = batch->events + (observers->logs_free_stacks ? 1 : BATCH_EVENTS);
	batch->is_plain = observers->log || observers->heap_crossed || accounts->time_unit != TIME_NS;
}

static inline bool event_allocates(const struct heap_event *event)
{
	return event->type % 2;
}

static inline struct block event_block(const struct heap_event *event, const struct time_slots *slots)
{
	return (struct block){ event->size & BLOCK_MAX_BYTES, event->time_us, event->site, slots->slot };
}

/// Puts the event's block in its table or takes it out, and sets `gone`.
static void event_change_table(struct heap_event *event, const struct time_slots *slots)
{
	struct live_table *table = &event->actor->space->heap;
	event->gone.site = 0;
	if (event_allocates(event))
		live_table_put(table, event->address, event_block(event, slots), &event->gone);
	else
		live_table_take(table, event->address, &event->gone);
}

/// Enters an event whose table has been changed, at the accounts' present time.
static void account_event(struct accounts *accounts, const struct heap_event *event)
{
	const struct actor actor = *event->actor;
	if (event_allocates(event)) {
		struct block block = event_block(event, &accounts->clock);
		if (event->type == HEAP_RESIZED)
			block_finish_resize(actor, event->address, block);
		if (__builtin_expect(event->gone.site != 0, 0))
			block_contradicted(actor, RESOURCE_HEAP, event->address, event->gone);
		block_count_allocation(actor, RESOURCE_HEAP, event->address, block);
		return;
	}

	bool is_own = event->gone.site && !block_is_inherited(actor.space, event->gone);
	if (event->type == HEAP_RESIZING)
		block_begin_resize(actor, event->address, event->gone);
	if (__builtin_expect(!is_own, 0)) {
		accounts->profile->run.unknown_free_count += !event->gone.site;
		return;
	}
	block_release(actor, RESOURCE_HEAP, event->address, event->gone);
	if (event->type == HEAP_FREE)
		block_record_free(actor, RESOURCE_HEAP, event->address, event->gone);
}

/// For time in calls or bytes. The moment N lies just before the allocation that takes the count beyond N.
static void count_time(struct accounts *accounts, const struct heap_event *event)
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

static void log_event(const struct heap_event *event)
{
	const struct actor actor = *event->actor;
	struct log_event entry = { event_allocates(event) ? LOG_ALLOCATE : LOG_RELEASE, .id = event->address,
				   .is_resize = event->type >= HEAP_RESIZING };
	if (entry.kind == LOG_ALLOCATE) {
		entry.size = event->size;
		entry.site = event->site;
	} else {
		entry.is_unmatched = !event->gone.site || block_is_inherited(actor.space, event->gone);
		if (actor.accounts->observers.logs_free_stacks)
			entry.node = actor.accounts->threads.items[actor.thread].node;
	}
	block_log(actor, entry);
}

static void set_clock(struct accounts *accounts, uint64_t now_us)
{
	accounts->clock.now_us = now_us;
	if (accounts->time_unit == TIME_NS)
		accounts->time = now_us * NS_PER_US;
}

static void enter_plainly(struct batch *batch)
{
	struct accounts *accounts = batch->accounts;
	const struct accounts_observers *observers = &accounts->observers;
	uint64_t now_us = accounts->clock.now_us, earliest_us = 0;
	for (struct heap_event *event = batch->events; event < batch->next; event++) {
		// A time slot that starts within the batch moves the clock on.
		set_clock(accounts, GREATER(event->time_us, earliest_us));
		if (accounts->time_unit != TIME_NS && event_allocates(event))
			count_time(accounts, event);
		event->time_us = accounts->clock.now_us;
		event_change_table(event, &accounts->clock);
		account_event(accounts, event);
		if (observers->log)
			log_event(event);
		uint64_t live_bytes = accounts->totals[RESOURCE_HEAP].live_bytes;
		if (observers->heap_crossed &&
		    (live_bytes < observers->heap_low_bytes || live_bytes >= observers->heap_high_bytes))
			observers->heap_crossed(observers->heap_context, live_bytes);
		earliest_us = accounts->clock.now_us;
	}
	set_clock(accounts, GREATER(now_us, earliest_us));
}

/// Only a large heap has a directory that does not stay in the cache.
static void prefetch_regions(const struct batch *batch)
{
	if (batch->events->actor->space->heap.shards[0].count < LARGE_SHARD_REGIONS)
		return;
	for (const struct heap_event *event = batch->events; event < batch->next; event++)
		live_region_prefetch(&event->actor->space->heap, event->address);
	__asm__ volatile(""); // Or the compiler drops a function that only prefetches.
}

/// Changes the tables for events from `event` on, and stops after one that may have moved regions.
static struct heap_event *change_tables(struct heap_event *event, const struct heap_event *end,
					const struct accounts *accounts)
{
	struct live_place places[LOOKAHEAD], *place = places;
	end = LESSER(end, event + LOOKAHEAD);
	for (const struct heap_event *ahead = event; ahead < end; ahead++)
		*place++ = live_table_place(&ahead->actor->space->heap, ahead->address);

	for (place = places; event < end; event++, place++) {
		bool allocates = event_allocates(event);
		event->gone.site = 0;
		if (allocates ? live_place_put(*place, event->address, event_block(event, &accounts->clock))
			      : live_place_take(*place, event->address, &event->gone)) {
			uint32_t site = allocates ? event->site : event->gone.site;
			__builtin_prefetch(&accounts->sites[site]);
			if (accounts->own_peaks)
				__builtin_prefetch(&accounts->own_peaks->sites[site]);
			continue;
		}
		bool may_move = allocates && !live_place_has_room(*place);
		event_change_table(event, &accounts->clock);
		if (may_move)
			return event + 1;
	}
	return event;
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
	struct gauge *total = &accounts->totals[RESOURCE_HEAP], *process = &actor.space->process->heap;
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
ALWAYS_INLINE const struct heap_event *account_run(struct accounts *accounts, const struct heap_event *event,
						   const struct heap_event *end, bool has_own_peaks)
{
	const struct actor *const source = event->actor, actor = *source;
	if (actor.space->is_exiting || event + 1 == end || event[1].actor != source)
		return event;
	struct thread_account *const threads = accounts->threads.items;
	struct site_account *const sites = accounts->sites;
	const uint64_t space_born_us = actor.space->born_us;
	uint64_t peak_bytes = accounts->totals[RESOURCE_HEAP].peak_bytes;
	struct run_sums sums = { accounts->totals[RESOURCE_HEAP].live_bytes,
				 threads[actor.thread].live_bytes };

	struct own_peaks *const own = accounts->own_peaks;
	const uint64_t others_bytes = sums.live_bytes - actor.space->process->heap.live_bytes;
	uint64_t process_peak_bytes = actor.space->process->heap.peak_bytes,
		 stretch_peak_bytes = has_own_peaks ? own->stretch_peak_bytes : 0;
	for (; event < end && event->actor == source; event++) {
		if (has_own_peaks) {
			uint32_t site = event_allocates(event) ? event->site : event->gone.site;
			struct site_shares *shares = &own->sites[site];
			bool is_parents = !event_allocates(event) && event->gone.born_us < space_born_us;
			if (__builtin_expect(
				    shares->simple_stretch_number != own->stretch_number || is_parents, 0))
				break;
			raise_to(&process_peak_bytes, sums.live_bytes - others_bytes);
			raise_to(&stretch_peak_bytes, sums.live_bytes);
			peak_share_save(&shares->process, sites[site].live, process_peak_bytes);
			peak_share_save(&shares->stretch, sites[site].live, stretch_peak_bytes);
		}
		if (event_allocates(event)) {
			struct site_account *account = &sites[event->site];
			uint64_t size = event->size & BLOCK_MAX_BYTES;
			if (__builtin_expect(event->gone.site | account->sample_bytes, 0))
				break;
			if (event->type == HEAP_RESIZED) {
				accounts->clock.now_us = event->time_us;
				block_finish_resize(actor, event->address,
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
		if (__builtin_expect(!gone.site || account->sample_bytes || gone.born_us < space_born_us, 0))
			break;
		account_release(account, peak_bytes, (struct amount){ 1, gone.size });
		sums.live_bytes -= gone.size;
		sums.thread_bytes -= account->thread == actor.thread ? gone.size : 0;
		threads[account->thread].live_bytes -=
			gone.size; // Our own thread's is overwritten at the end.
		accounts->clock.now_us = event->time_us;
		if (event->type == HEAP_RESIZING)
			block_begin_resize(actor, event->address, gone);
		else
			lifetime_log_add(
				&accounts->freed,
				block_lifetime(actor, RESOURCE_HEAP, event->address, gone, account->thread),
				(struct amount){ 1, gone.size });
	}
	if (has_own_peaks)
		raise_to(&own->stretch_peak_bytes, sums.high_bytes);
	store_sums(accounts, actor, sums);
	return event;
}

static void enter_fast(struct batch *batch)
{
	struct accounts *accounts = batch->accounts;
	uint64_t now_us = accounts->clock.now_us, time = accounts->time;
	prefetch_regions(batch);
	for (struct heap_event *event = batch->events; event < batch->next;)
		event = change_tables(event, batch->next, accounts);
	for (const struct heap_event *event = batch->events; event < batch->next;) {
		event = accounts->own_peaks ? account_run(accounts, event, batch->next, true)
					    : account_run(accounts, event, batch->next, false);
		if (event < batch->next) {
			set_clock(accounts, event->time_us);
			account_event(accounts, event++);
		}
	}
	accounts->clock.now_us = now_us;
	accounts->time = time;
}

void batch_enter_events(struct batch *batch)
{
	batch->is_plain ? enter_plainly(batch) : enter_fast(batch);
	batch->next = batch->events;
}
