/// Enters a batch of heap allocations and frees in the accounts, by a plain path or a fast one.
#include "account/batch.h"

#include "account/own_peaks.h"
#include "base/macros.h"

#define unlikely(condition) __builtin_expect(!!(condition), 0)

enum {
	LOOKAHEAD = 64,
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

static inline enum heap_event_type event_type(const struct heap_event *event)
{
	return event->address_and_type & 0xff;
}

static inline bool event_allocates(const struct heap_event *event)
{
	return event->address_and_type % 2;
}

static inline uint64_t event_address(const struct heap_event *event)
{
	return event->address_and_type >> 8;
}

/// Puts the event's block in its table or takes it out. Returns the block that was still live at a new
/// block's address, with a site of 0 if there was none.
static struct block event_change_table(struct heap_event *event)
{
	struct live_table *table = &event->actor->space->heap;
	struct block gone = { 0 };
	if (event_allocates(event)) {
		live_table_put(table, event_address(event), live_unpack(event->block), &gone);
		return gone;
	}
	live_table_take(table, event_address(event), &gone);
	event->block = live_pack(gone);
	return (struct block){ 0 };
}

/// Enters an event whose table has been changed, at the accounts' present time. `replaced` may be NULL.
static void account_event(struct accounts *accounts, const struct heap_event *event,
			  const struct block *replaced)
{
	const struct actor actor = *event->actor;
	const struct block block = live_unpack(event->block);
	const uint64_t address = event_address(event);
	if (event_allocates(event)) {
		if (event_type(event) == HEAP_RESIZED)
			block_finish_resize(actor, address, block);
		if (__builtin_expect(replaced && replaced->site, 0))
			block_contradicted(actor, RESOURCE_HEAP, address, *replaced);
		block_count_allocation(actor, RESOURCE_HEAP, address, block);
		return;
	}

	bool is_own = block.site && !block_is_inherited(actor.space, block);
	if (event_type(event) == HEAP_RESIZING)
		block_begin_resize(actor, address, block);
	if (__builtin_expect(!is_own, 0)) {
		accounts->profile->run.unknown_free_count += !block.site;
		return;
	}
	block_release(actor, RESOURCE_HEAP, address, block);
	if (event_type(event) == HEAP_FREE)
		block_record_free(actor, RESOURCE_HEAP, address, block);
}

/// For time in calls or bytes. The moment N lies just before the allocation that takes the count beyond N.
static void count_time(struct accounts *accounts, const struct heap_event *event)
{
	struct block block = live_unpack(event->block);
	block.born_us = accounts->clock.now_us;
	struct amount amount = accounts_weigh(&accounts->sites[block.site], event_address(event), block);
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
	const struct block block = live_unpack(event->block);
	struct log_event entry = { event_allocates(event) ? LOG_ALLOCATE : LOG_RELEASE,
				   .id = event_address(event),
				   .is_resize = event_type(event) >= HEAP_RESIZING };
	if (entry.kind == LOG_ALLOCATE) {
		entry.size = block.size;
		entry.site = block.site;
	} else {
		entry.is_unmatched = !block.site || block_is_inherited(actor.space, block);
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
		struct block block = live_unpack(event->block);
		event->block = live_pack(block_born_now(accounts, block.size, block.site));
		struct block replaced = event_change_table(event);
		account_event(accounts, event, &replaced);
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
		live_region_prefetch(&event->actor->space->heap, event_address(event));
	__asm__ volatile(""); // Or the compiler drops a function that only prefetches.
}

/// Puts the event's block in its table the general way, and brings the places of the events after it up to
/// date. True if it has set `*replaced`.
static __attribute__((noinline)) bool put_slowly(const struct heap_event *event, const struct heap_event *end,
						 struct live_place *place, struct block *replaced)
{
	struct live_table *table = &event->actor->space->heap;
	const struct live_shard *shard = &table->shards[live_shard_of(event_address(event))];
	const struct region *directory = shard->regions, *region = place->region;
	bool may_move = !live_place_has_room(*place);
	if (live_table_put_slowly(table, event_address(event), event->block, replaced))
		return true;
	for (bool all_moved = shard->regions != directory; may_move && ++event < end;)
		if ((++place)->region == region || all_moved)
			*place = live_table_place(&event->actor->space->heap, event_address(event));
	return false;
}

static __attribute__((noinline)) void take_slowly(struct heap_event *event)
{
	struct block gone = { 0 };
	live_table_take_slowly(&event->actor->space->heap, event_address(event), &gone);
	event->block = live_pack(gone);
}

/// Changes the tables for some events from `event` on. It stops after one that has set `*replaced`.
static __attribute__((noinline)) struct heap_event *change_tables(struct heap_event *event,
								  const struct heap_event *end,
								  const struct accounts *accounts,
								  struct block *replaced)
{
	struct live_place places[LOOKAHEAD], *place = places;
	end = LESSER(end, event + LOOKAHEAD);
	for (const struct heap_event *ahead = event; ahead < end; ahead++)
		*place++ = live_table_place(&ahead->actor->space->heap, event_address(ahead));

	const struct site_account *const sites = accounts->sites;
	for (place = places; event < end; event++, place++) {
		uint64_t address = event_address(event);
		if (event_allocates(event)) {
			if (unlikely(!live_place_put(*place, address, event->block)) &&
			    put_slowly(event, end, place, replaced))
				return event + 1;
		} else if (unlikely(!live_place_take(*place, address, &event->block))) {
			take_slowly(event);
		}
		__builtin_prefetch(&sites[live_unpack(event->block).site]);
	}
	return event;
}

/// The sums that every event changes, while they are kept in registers.
struct run_sums {
	uint64_t live_bytes;
	uint64_t high_bytes, high_time_us; ///< The most that was live after an allocation of the run.
	struct amount allocated;
};

static void store_sums(struct accounts *accounts, struct gauge *process, struct run_sums sums)
{
	struct gauge *total = &accounts->totals[RESOURCE_HEAP];
	if (sums.allocated.count) {
		// To the high point and then down, which has the same effect as all the steps.
		uint64_t rise = sums.high_bytes - total->live_bytes;
		gauge_add(process, rise, sums.high_time_us * NS_PER_US);
		gauge_add(total, rise, sums.high_time_us * NS_PER_US);
		raise_to(&accounts->chart.current.heap_bytes, sums.high_bytes);
	}
	process->live_bytes += sums.live_bytes - total->live_bytes;
	total->live_bytes = sums.live_bytes;
	accounts->chart.current.calls += sums.allocated.count;
	accounts->chart.current.allocated_bytes += sums.allocated.bytes;
}

/// If the next event ends this HEAP_RESIZING, enters the resize. The old block's lifetime can then be entered
/// at once, and the thread need not remember it.
static __attribute__((noinline)) bool
add_whole_resize(struct accounts *accounts, const struct heap_event *event, const struct heap_event *end)
{
	if (event + 1 == end || event[1].actor != event->actor || event_type(event + 1) != HEAP_RESIZED ||
	    accounts->threads.items[event->actor->thread].resizing.site)
		return false;
	const struct block old = live_unpack(event->block), resized = live_unpack(event[1].block);
	resize_add(accounts_resize(accounts, old.site, resized.site), old, resized,
		   event_address(event) != event_address(event + 1));
	return true;
}

/// Does what account_event() would, faster, for as long as the events are ordinary and of one address space.
/// Returns the first that is not.
ALWAYS_INLINE const struct heap_event *account_run(struct accounts *accounts, const struct heap_event *event,
						   const struct heap_event *end, bool has_own_peaks)
{
	const struct address_space *const space = event->actor->space;
	if (space->is_exiting || event + 1 == end || event[1].actor->space != space)
		return event;
	struct thread_account *const threads = accounts->threads.items;
	struct site_account *const sites = accounts->sites;
	// An entry that is inherited, or stands for no block, is lower than this.
	const uint64_t least_high = live_pack((struct block){ .born_us = GREATER(space->born_us, 1) }).high;
	const uint32_t slot = accounts->clock.slot;
	uint64_t peak_bytes = accounts->totals[RESOURCE_HEAP].peak_bytes;
	struct run_sums sums = { accounts->totals[RESOURCE_HEAP].live_bytes };

	struct own_peaks *const own = accounts->own_peaks;
	const uint64_t others_bytes = sums.live_bytes - space->process->heap.live_bytes;
	uint64_t process_peak_bytes = space->process->heap.peak_bytes,
		 stretch_peak_bytes = has_own_peaks ? own->stretch_peak_bytes : 0;
	const struct heap_event *high = event;
	for (; event < end && event->actor->space == space; event++) {
		if (unlikely(event->block.high < least_high || live_is_huge(event->block)))
			break;
		const struct block block = live_unpack_usual(event->block);
		struct site_account *account = &sites[block.site];
		if (unlikely(account->sample_bytes))
			break;
		if (has_own_peaks) {
			struct site_shares *shares = &own->sites[block.site];
			if (unlikely(shares->simple_stretch_number != own->stretch_number))
				break;
			raise_to(&process_peak_bytes, sums.live_bytes - others_bytes);
			raise_to(&stretch_peak_bytes, sums.live_bytes);
			peak_share_save(&shares->process, account->live, process_peak_bytes);
			peak_share_save(&shares->stretch, account->live, stretch_peak_bytes);
		}
		const struct amount amount = { 1, block.size };
		struct thread_account *owner = &threads[account->thread];
		if (event_allocates(event)) {
			if (event_type(event) == HEAP_RESIZED && unlikely(owner->resizing.site))
				break;
			account_hold(account, peak_bytes, amount);
			owner->latest[RESOURCE_HEAP] = event_address(event) + 1;
			raise_to(&owner->peak_bytes, owner->live_bytes += block.size);
			amount_add(&sums.allocated, amount);
			sums.live_bytes += block.size;
			high = sums.live_bytes > sums.high_bytes ? event : high;
			raise_to(&sums.high_bytes, sums.live_bytes);
			raise_to(&peak_bytes, sums.live_bytes);
			continue;
		}

		uint64_t time_us = event->time_us;
		if (unlikely(event_type(event) == HEAP_RESIZING)) {
			if (!add_whole_resize(accounts, event, end))
				break;
			time_us = event[1].time_us;
		}
		account_release(account, peak_bytes, amount);
		sums.live_bytes -= block.size;
		owner->live_bytes -= block.size;
		const struct time_slots then = { .now_us = time_us, .slot = slot };
		enum fate fate = owner->latest[RESOURCE_HEAP] == event_address(event) + 1 ? FATE_TEMPORARY
											  : FATE_FREED;
		lifetime_log_add(&accounts->freed,
				 lifetime_key_of(block, &then, fate, account->thread != event->actor->thread),
				 amount);
	}
	if (has_own_peaks)
		raise_to(&own->stretch_peak_bytes, sums.high_bytes);
	sums.high_time_us = live_unpack(high->block).born_us;
	store_sums(accounts, &space->process->heap, sums);
	return event;
}

static __attribute__((noinline)) void
account_events(struct accounts *accounts, const struct heap_event *event, const struct heap_event *end)
{
	while (event < end) {
		event = accounts->own_peaks ? account_run(accounts, event, end, true)
					    : account_run(accounts, event, end, false);
		if (event < end) {
			set_clock(accounts, event->time_us);
			account_event(accounts, event++, NULL);
		}
	}
}

static void enter_fast(struct batch *batch)
{
	struct accounts *accounts = batch->accounts;
	uint64_t now_us = accounts->clock.now_us, time = accounts->time;
	prefetch_regions(batch);
	for (struct heap_event *first = batch->events, *end = first; first < batch->next; first = end) {
		struct block replaced = { 0 };
		while (end < batch->next && !replaced.site)
			end = change_tables(end, batch->next, accounts, &replaced);
		account_events(accounts, first, end - (replaced.site != 0));
		if (replaced.site) {
			set_clock(accounts, end[-1].time_us);
			account_event(accounts, end - 1, &replaced);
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
