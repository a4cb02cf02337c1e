/// Enters the heap events of many threads in the accounts, on several threads and with the same result as if
/// they were entered one after another.
///
/// A step takes all events of a stretch of time through four stages. Within a stage the tasks share nothing:
///
///  1. For each slice of the time, sort its events by stamp and group them by address.
///  2. For each group of addresses, change the live tables, which tells what each free has released.
///  3. For each slice, find the net change and the highest point of the heap and of each process, and group
///     the changes by the thread that allocated the block.
///  4. For each group of threads, apply the changes to their sites.
///
/// Between the last two, one thread adds up the slices. That tells the event that set each new peak, and a
/// site needs to know only whether its change came before that event or after it.
#pragma once

#include "account/batch.h"
#include "base/thread_pool.h"

enum {
	PARALLEL_MAX_SOURCES = THREAD_POOL_MAX_TASKS,
	PARALLEL_MAX_EVENTS = 1 << 20, ///< In a step.
};

/// In an event's `site`: the other bits are an index into its source's `late_sites`.
#define SITE_IS_LATE (UINT32_C(1) << 31)

struct stamped_event {
	uint64_t address;
	uint64_t type : 8, size : 56;
	uint32_t stamp; ///< Counted from the step's `first_stamp`.
	uint32_t site; ///< Of a new block.
};

/// One thread's events, with stamps that never fall. Each HEAP_RESIZING but the last event is followed by a
/// HEAP_RESIZED, and no HEAP_RESIZED but the first event comes otherwise. If the thread is in the middle of
/// resizing a known block, the first event is a HEAP_RESIZED.
struct event_source {
	_Alignas(128) const struct actor *actor; ///< Has a thread of its own, in a space that is not exiting.
	ARRAY(struct stamped_event) events; ///< A step overwrites their sites.
	ARRAY(uint32_t) late_sites; ///< Sites that were not known yet when the events were read.
};

/// Its events lie within two seconds, and before the chart's next sample.
struct parallel_step {
	struct event_source *sources;
	uint32_t source_count;
	uint64_t first_stamp;
	uint64_t us_per_stamp; ///< With 40 bits after the point.
};

/// The memory that steps work in.
struct parallel;

/// Borrows both.
struct parallel *parallel_new(struct accounts *accounts, struct thread_pool *pool);
void parallel_free(struct parallel *parallel);

/// False if the batch needs the plain path, or there are contexts, whose peaks a step does not follow.
bool parallel_is_possible(const struct batch *batch);
/// No events may be waiting in a batch. Moves the clock on to the last event.
void parallel_enter(struct parallel *parallel, struct parallel_step step);
