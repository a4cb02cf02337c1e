/// Runs the stages of a parallel step, and does the little that one thread must do between them.
#include "account/own_peaks.h"
#include "account/parallel_stages.h"
#include "base/memory.h"

#include <assert.h>

enum {
	/// So many stay in a core's own cache.
	SLICE_EVENTS = 4096,
	MIN_SLICE_EVENTS = 1024,
	/// With more, the threads end a stage closer together, but every slice must search every source.
	SLICES_PER_THREAD = 8,
};

struct parallel *parallel_new(struct accounts *accounts, struct thread_pool *pool)
{
	struct parallel *parallel = pages_new(sizeof *parallel);
	parallel->accounts = accounts;
	parallel->pool = pool;
	parallel->scratch = pages_new(thread_pool_size(pool) * sizeof *parallel->scratch);
	return parallel;
}

void parallel_free(struct parallel *parallel)
{
	if (!parallel)
		return;
	uint32_t thread_count = thread_pool_size(parallel->pool);
	for (uint32_t i = 0; i < thread_count; i++) {
		array_free(&parallel->scratch[i].unsorted);
		array_free(&parallel->scratch[i].changes);
		array_free(&parallel->scratch[i].change_groups);
	}
	for (size_t i = 0; i < LENGTH(parallel->slices); i++)
		array_free(&parallel->slices[i].processes);
	for (size_t i = 0; i < LENGTH(parallel->groups); i++) {
		array_free(&parallel->groups[i].replaced);
		array_free(&parallel->groups[i].changed_sites);
		array_free(&parallel->groups[i].new_resizes);
	}
	array_free(&parallel->sources);
	array_free(&parallel->processes);
	array_free(&parallel->ordered);
	array_free(&parallel->table_events);
	array_free(&parallel->changes);
	pages_free(parallel->scratch, thread_count * sizeof *parallel->scratch);
	pages_free(parallel, sizeof *parallel);
}

bool parallel_is_possible(const struct batch *batch)
{
	return !batch->is_plain && batch->accounts->profile->contexts.count <= 1;
}

static void list_sources(struct parallel *parallel)
{
	SCOPED(map) struct map known = { 0 };
	parallel->sources.count = parallel->processes.count = 0;
	for (uint32_t i = 0; i < parallel->step.source_count; i++) {
		const struct actor *actor = parallel->step.sources[i].actor;
		struct process_account *process = actor->space->process;
		uint32_t number = map_get(&known, (uintptr_t)process);
		if (!number) {
			number = (uint32_t)array_add(&parallel->processes, { process }) + 1;
			map_put(&known, (uintptr_t)process, number);
		}
		array_add(&parallel->sources,
			  { actor->space, actor->space->born_us, actor->thread, number - 1 });
	}
}

/// Cuts the time into slices of equal length, and returns the last event's stamp in `*last_stamp`. False if
/// there are no events.
static bool plan_slices(struct parallel *parallel, uint32_t *last_stamp)
{
	size_t count = 0;
	uint32_t first = UINT32_MAX, last = 0;
	for (uint32_t i = 0; i < parallel->step.source_count; i++) {
		const struct event_source *source = &parallel->step.sources[i];
		if (!source->events.count)
			continue;
		count += source->events.count;
		first = LESSER(first, source->events.items[0].stamp);
		last = GREATER(last, source->events.items[source->events.count - 1].stamp);
	}
	assert(count <= PARALLEL_MAX_EVENTS && last < UINT32_MAX);
	size_t thread_count = thread_pool_size(parallel->pool);
	size_t least = thread_count == 1
			       ? 1
			       : GREATER(LESSER(SLICES_PER_THREAD * thread_count, count / MIN_SLICE_EVENTS),
					 thread_count);
	parallel->slice_count = (uint32_t)LESSER(GREATER(count / SLICE_EVENTS, least), (size_t)MAX_SLICES);
	parallel->first_stamp = first;
	parallel->slice_stamps = (last - first) / parallel->slice_count + 1;
	array_reserve(&parallel->ordered, count);
	array_reserve(&parallel->table_events, count);
	array_reserve(&parallel->changes, CHANGES_PER_EVENT * count);
	*last_stamp = last;
	return count;
}

/// Returns the most that was live after one of the slice's allocations, or 0.
static uint64_t gauge_move(struct gauge *gauge, struct peak_change *peak, const struct movement *movement)
{
	uint64_t high_bytes = movement->high_rank ? gauge->live_bytes + (uint64_t)movement->high_bytes : 0;
	if (high_bytes > gauge->peak_bytes) {
		gauge->peak_bytes = peak->new_bytes = high_bytes;
		gauge->peak_time = movement->high_time_us * NS_PER_US;
		peak->rank = movement->high_rank;
	}
	gauge->live_bytes += (uint64_t)movement->net_bytes;
	return high_bytes;
}

static struct peak_change unchanged(uint64_t peak_bytes)
{
	return (struct peak_change){ peak_bytes, peak_bytes };
}

static void add_up_slices(struct parallel *parallel)
{
	struct accounts *accounts = parallel->accounts;
	struct gauge *heap = &accounts->totals[RESOURCE_HEAP];
	struct gauge stretch = { heap->live_bytes,
				 accounts->own_peaks ? accounts->own_peaks->stretch_peak_bytes : 0 };
	parallel->heap_peak = unchanged(heap->peak_bytes);
	parallel->stretch_peak = unchanged(stretch.peak_bytes);
	ARRAY_EACH(process, &parallel->processes)
		process->peak = unchanged(process->account->heap.peak_bytes);

	for (const struct slice *slice = parallel->slices; slice < parallel->slices + parallel->slice_count;
	     slice++) {
		raise_to(&accounts->chart.current.heap_bytes,
			 gauge_move(heap, &parallel->heap_peak, &slice->heap));
		gauge_move(&stretch, &parallel->stretch_peak, &slice->heap);
		const struct movement *movement = slice->processes.items;
		ARRAY_EACH(process, &parallel->processes)
			gauge_move(&process->account->heap, &process->peak, movement++);
		accounts->chart.current.calls += slice->allocated.count;
		accounts->chart.current.allocated_bytes += slice->allocated.bytes;
		accounts->profile->run.unknown_free_count += slice->unknown_free_count;
	}
	if (accounts->own_peaks)
		accounts->own_peaks->stretch_peak_bytes = stretch.peak_bytes;
}

/// Leaves each thread in the middle of a resize, or outside one, as its last event did.
static void keep_resizes(const struct parallel *parallel)
{
	for (uint32_t i = 0; i < parallel->step.source_count; i++) {
		const struct event_source *source = &parallel->step.sources[i];
		if (!source->events.count)
			continue;
		parallel->accounts->threads.items[source->actor->thread].resizing.site = 0;
		if (source->events.items[source->events.count - 1].type != HEAP_RESIZING)
			continue;
		const struct table_event *event = parallel_resizing(parallel, i, source->events.count - 1);
		block_begin_resize(*source->actor, event->address, live_unpack(event->block));
	}
}

/// Adds the rows that the groups could not, since all groups share those tables.
static void add_new_rows(struct parallel *parallel)
{
	struct accounts *accounts = parallel->accounts;
	for (struct group *group = parallel->groups; group < parallel->groups + THREAD_GROUPS; group++) {
		ARRAY_EACH(site, &group->changed_sites)
			array_add(&accounts->own_peaks->changed_sites, *site);
		ARRAY_EACH(resize, &group->new_resizes)
			accounts_add_resize(accounts, resize->from, resize->to, resize->moved);
		group->changed_sites.count = group->new_resizes.count = 0;
	}
}

void parallel_enter(struct parallel *parallel, struct parallel_step step)
{
	struct accounts *accounts = parallel->accounts;
	parallel->step = step;
	parallel->start_us = accounts->clock.now_us;
	uint32_t last_stamp;
	if (!plan_slices(parallel, &last_stamp))
		return;
	list_sources(parallel);
	lifetimes_add_parts(&accounts->lifetimes);

	thread_pool_run(parallel->pool, parallel_sort_slice, parallel, parallel->slice_count);
	thread_pool_run(parallel->pool, parallel_change_tables, parallel, ADDRESS_GROUPS);
	thread_pool_run(parallel->pool, parallel_sum_slice, parallel, parallel->slice_count);
	add_up_slices(parallel);
	thread_pool_run(parallel->pool, parallel_change_sites, parallel, THREAD_GROUPS);
	keep_resizes(parallel);
	add_new_rows(parallel);
	accounts_advance(accounts, parallel_time_us(parallel, last_stamp));
}
