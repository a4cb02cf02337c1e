/// The first two stages of parallel.h: puts the events in order, and applies them to the live tables.
#include "account/parallel_stages.h"

#include <string.h>

enum {
	MAX_DIGIT_BITS = 10,
	LOOKAHEAD = 24
};

/// The index of the first event whose stamp is at least `stamp`.
static uint32_t first_from(const struct event_source *source, uint64_t stamp)
{
	size_t low = 0;
	for (size_t count = source->events.count; count;) {
		size_t half = count / 2;
		bool is_before = source->events.items[low + half].stamp < stamp;
		low += is_before ? half + 1 : 0;
		count = is_before ? count - half - 1 : half;
	}
	return (uint32_t)low;
}

/// One pass of a radix sort. It is stable, so a thread's events with one stamp stay in order.
static void sort_by_digit(const struct ordered_event *from, struct ordered_event *to, uint32_t count,
			  unsigned shift, unsigned bits)
{
	uint32_t starts[1 << MAX_DIGIT_BITS], mask = (1U << bits) - 1;
	memset(starts, 0, sizeof *starts << bits);
	for (uint32_t i = 0; i < count; i++)
		starts[from[i].key >> shift & mask]++;
	for (uint32_t digit = 0, sum = 0; digit <= mask; digit++) {
		sum += starts[digit];
		starts[digit] = sum - starts[digit];
	}
	for (uint32_t i = 0; i < count; i++)
		to[starts[from[i].key >> shift & mask]++] = from[i];
}

/// Returns whichever of the two arrays ends up with the result.
static const struct ordered_event *sort_events(struct ordered_event *events, struct ordered_event *spare,
					       uint32_t count, unsigned key_bits)
{
	for (unsigned shift = 0; shift < key_bits;) {
		unsigned passes = (key_bits - shift + MAX_DIGIT_BITS - 1) / MAX_DIGIT_BITS;
		unsigned bits = (key_bits - shift) / passes;
		struct ordered_event *sorted = spare;
		sort_by_digit(events, sorted, count, shift, bits);
		spare = events;
		events = sorted;
		shift += bits;
	}
	return events;
}

/// Lists the slice's events source by source, and sets its `first`, `count` and `table_starts`.
static void list_events(const struct parallel *parallel, struct slice *slice, uint64_t first_stamp,
			struct scratch *scratch)
{
	uint32_t counts[ADDRESS_GROUPS] = { 0 };
	slice->first = slice->count = 0;
	for (uint32_t number = 0; number < parallel->step.source_count; number++) {
		const struct event_source *source = &parallel->step.sources[number];
		const struct source_state state = parallel->sources.items[number];
		uint32_t index = first_from(source, first_stamp);
		slice->first += index;
		array_reserve(&scratch->unsorted, slice->count + source->events.count - index);
		struct ordered_event *out = scratch->unsorted.items + slice->count;
		for (; index < source->events.count; index++) {
			const struct stamped_event *event = &source->events.items[index];
			__builtin_prefetch(event + 16);
			uint32_t key = event->stamp - (uint32_t)first_stamp;
			if (key >= parallel->slice_stamps)
				break;
			*out++ = (struct ordered_event){ key, number << INDEX_BITS | index };
			counts[parallel_address_group(&state, event->address)]++;
		}
		slice->count = (uint32_t)(out - scratch->unsorted.items);
	}
	slice->table_starts[0] = slice->first;
	for (uint32_t group = 0; group < ADDRESS_GROUPS; group++)
		slice->table_starts[group + 1] = slice->table_starts[group] + counts[group];
}

void parallel_sort_slice(void *context, uint32_t task, uint32_t thread)
{
	struct parallel *parallel = context;
	struct slice *slice = &parallel->slices[task];
	struct scratch *scratch = &parallel->scratch[thread];
	list_events(parallel, slice, parallel->first_stamp + (uint64_t)task * parallel->slice_stamps,
		    scratch);
	struct ordered_event *ordered = parallel->ordered.items + slice->first;
	const struct ordered_event *sorted = sort_events(scratch->unsorted.items, ordered, slice->count,
							 bit_length(parallel->slice_stamps - 1));

	uint32_t places[ADDRESS_GROUPS], slot = parallel->accounts->clock.slot;
	memcpy(places, slice->table_starts, sizeof places);
	for (uint32_t i = 0; i < slice->count; i++) {
		struct ordered_event next = sorted[i];
		uint32_t number = next.origin >> INDEX_BITS;
		const struct event_source *source = &parallel->step.sources[number];
		struct stamped_event *event = &source->events.items[next.origin % (1U << INDEX_BITS)];
		uint32_t site = event->site;
		if (__builtin_expect(site & SITE_IS_LATE, 0))
			site = source->late_sites.items[site & ~SITE_IS_LATE];
		uint64_t time_us = parallel_time_us(parallel, event->stamp);
		next.key = places[parallel_address_group(&parallel->sources.items[number], event->address)]++;
		parallel->table_events.items[next.key] = (struct table_event){
			event->address,
			live_pack((struct block){ event->size & BLOCK_MAX_BYTES, time_us, site, slot }),
			(uint32_t)(time_us - parallel->start_us) & (event->type % 2 - 1U), (uint16_t)number,
			event->type
		};
		__builtin_prefetch(&parallel->table_events.items[next.key + 4], 1);
		if (event->type == HEAP_RESIZING)
			event->site = next.key;
		ordered[i] = next;
	}
}

static struct live_table *table_of(const struct parallel *parallel, const struct table_event *event)
{
	return &parallel->sources.items[event->source].space->heap;
}

/// Changes the tables for events from `event` on, and stops after one that may have moved regions.
static struct table_event *change_some(const struct parallel *parallel, struct group *group,
				       struct table_event *event, const struct table_event *end)
{
	struct live_place places[LOOKAHEAD], *place = places;
	end = LESSER(end, event + LOOKAHEAD);
	for (const struct table_event *ahead = event; ahead < end; ahead++) {
		__builtin_prefetch(ahead + 2 * (size_t)LOOKAHEAD, 1);
		*place++ = live_table_place(table_of(parallel, ahead), ahead->address);
	}

	for (place = places; event < end; event++, place++) {
		if (live_place_exchange(*place, event->address, event->type % 2, &event->block))
			continue;
		struct block gone = { 0 };
		if (event->type % 2 == 0) {
			live_table_take_slowly(table_of(parallel, event), event->address, &gone);
			event->block = live_pack(gone);
			continue;
		}
		bool may_move = !live_place_has_room(*place);
		if (live_table_put_slowly(table_of(parallel, event), event->address, event->block, &gone))
			event->detail = (uint32_t)array_add(&group->replaced, gone) + 1;
		if (may_move)
			return event + 1;
	}
	return event;
}

void parallel_change_tables(void *context, uint32_t task, uint32_t thread)
{
	(void)thread;
	struct parallel *parallel = context;
	struct table_event *events = parallel->table_events.items;
	parallel->groups[task].replaced.count = 0;
	for (const struct slice *slice = parallel->slices; slice < parallel->slices + parallel->slice_count;
	     slice++) {
		const struct table_event *end = events + slice->table_starts[task + 1];
		for (size_t i = 0; i < 2 * (size_t)LOOKAHEAD; i++)
			__builtin_prefetch(events + slice->table_starts[task] + i, 1);
		for (struct table_event *event = events + slice->table_starts[task]; event < end;)
			event = change_some(parallel, &parallel->groups[task], event, end);
	}
}
