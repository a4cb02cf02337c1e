#include "collect/resident/watch.h"

#include "base/memory.h"
#include "collect/resident/figures.h"
#include "collect/resident/pace.h"
#include "collect/resident/runtime_pools.h"
#include "collect/resident/trend.h"

#include <string.h>

enum {
	FIRST_CENSUS_US = 5 * 1000,
	CENSUS_PERIOD_US = 10 * 1000,
	CENSUS_DUTY = 100, ///< The timer's censuses take one part in this many of the time.
	/// Most peaks are soon overtaken, so one is explained only once it has stood this long.
	RIPENING_US = 1200 * 1000,
	RIPENING_DUTY = 50,
	COPIED_BYTES_PER_NS = 2,
	WAKING_NS = 50 * 1000, ///< What a wait costs beyond the time that we see of it.
	MAX_MEASURED_MOMENTS = 256,
};

struct waiter {
	struct waiting_thread thread;
	struct sync_record record;
	uint64_t claim, since_ns;
};

struct watch {
	struct collector *collector;
	struct worker *counter, *clerk;
	struct pace pace;
	struct trend trend;
	struct archive archive;
	struct own_bytes typical_own;
	/// The counter's, until it has ended.
	struct cgroup cgroup;
	struct unwind_tables unwind_tables;

	ARRAY(struct inspection *) inspections; ///< All that exist.
	struct inspection *counting; ///< With the counter.
	struct inspection *ripening; ///< The peak, not yet explained.
	ARRAY(struct waiter) waiting, served; ///< For the next census, and for the one that is being taken.
	ARRAY(uint64_t) moment_times; ///< Still to be measured.
	uint32_t moment_count;
	/// One more than the time of the latest moment or glance that was measured, and of the one before; or
	/// 0.
	uint64_t measured_time, kept_time;
	bool is_glancing; ///< The latest is a glance.
	bool is_finishing;

	uint64_t next_census_us, ripe_us;
	uint64_t next_haste_us; ///< From then on, a peak may again be explained before it is ripe.
	uint64_t ripening_ns; ///< What the last peak cost to explain.
	uint64_t heap_seen_bytes; ///< The greatest height of the heap that a census has followed.
	uint64_t ledger_bytes, ledger_heap_bytes; ///< When the peak's ledger was taken.
	uint64_t largest_end_bytes;
};

extern const struct feature rss_monitor_feature;

struct watch *watch_of(const struct collector *collector)
{
	return feature_state(collector, &rss_monitor_feature);
}

struct resident_notes *resident_notes_of(const struct collector *collector, struct image *image)
{
	return feature_image_state(collector, &rss_monitor_feature, image);
}

static struct error *start(void *state, struct collector *collector)
{
	struct watch *watch = state;
	*watch = (struct watch){ collector, worker_new(false), worker_new(false),
				 pace_start(collector->settings.sample_bytes),
				 .next_census_us = FIRST_CENSUS_US };
	pace_advance(&watch->pace, 0, &collector->control->patience);
	return NULL;
}

static uint64_t elapsed_ns(const struct watch *watch)
{
	return clock_now_ns() - watch->collector->intake.started_ns;
}

static uint64_t work_clock_ns(void)
{
	return clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
}

static void discard(struct watch *watch, struct inspection *inspection)
{
	ARRAY_EACH(known, &watch->inspections)
		if (*known == inspection)
			*known = watch->inspections.items[--watch->inspections.count];
	inspection_free(inspection);
}

static uint64_t ripening_pause_us(const struct watch *watch)
{
	return watch->ripening_ns * RIPENING_DUTY / NS_PER_US;
}

static void file_inventories(void *argument)
{
	struct inspection *inspection = argument;
	struct watch *watch = watch_of(inspection->collector);
	if (inspection->is_deferred) {
		watch->ripening_ns = inspection->inventory_ns;
		watch->next_haste_us =
			inspection->collector->accounts->clock.now_us + ripening_pause_us(watch);
	} else {
		watch->pace.work_ns -= (int64_t)inspection->inventory_ns;
	}
	inspection_file_inventories(inspection, &watch->archive);
	discard(watch, inspection);
}

static void examine(void *argument)
{
	struct inspection *inspection = argument;
	inspection_take_inventories(inspection);
	job_queue_post(&inspection->collector->inbox, file_inventories, inspection);
}

static void start_inventories(struct watch *watch, struct inspection *inspection)
{
	if (watch->collector->profile->rss_summary.traced) { // The tracer files its own, which are exact.
		discard(watch, inspection);
		return;
	}
	inspection_prepare_inventories(inspection);
	if (watch->clerk)
		worker_post(watch->clerk, examine, inspection);
	else
		examine(inspection);
}

/// Decides which ends get a ledger. True if one is the largest so far.
static bool choose_ends(struct watch *watch, struct inspection *inspection, bool *any)
{
	bool has_largest = false;
	for (size_t i = 0; i < inspection->specimens.count; i++) {
		const struct subject *subject = &inspection->census.subjects.items[i];
		uint64_t bytes =
			subject->is_alive && subject->is_ending ? layout_whole_bytes(&subject->layout) : 0;
		bool is_largest = bytes > watch->largest_end_bytes + watch->largest_end_bytes / 16;
		inspection->specimens.items[i].wants_end = is_largest || (bytes && watch->pace.work_ns > 0);
		*any |= inspection->specimens.items[i].wants_end;
		has_largest |= is_largest;
		watch->largest_end_bytes = is_largest ? bytes : watch->largest_end_bytes;
	}
	return has_largest;
}

/// Memory often creeps up a little while a program takes its heap apart. The ledger from before tells more.
static bool is_better_peak(const struct watch *watch, const struct inspection *inspection,
			   uint64_t heap_bytes)
{
	uint64_t bytes = inspection->census.level.least_bytes;
	if (!inspection->census.has_layouts || bytes <= watch->ledger_bytes)
		return false;
	// Blocks that were freed since the pages were read would leave those pages unaccounted for.
	if (!inspection->has_blocks && inspection_freed_bytes(inspection) > bytes / 16 && watch->ledger_bytes)
		return false;
	return heap_bytes >= watch->ledger_heap_bytes / 8 * 7 ||
	       bytes > watch->ledger_bytes + watch->ledger_bytes / 64;
}

static void follow_level(struct watch *watch, const struct inspection *inspection)
{
	const struct census *census = &inspection->census;
	struct pace *pace = &watch->pace;
	uint64_t bytes = census->level.least_bytes, margin_bytes = pace_margin_bytes(pace);
	if (bytes > pace->measured.least_bytes + margin_bytes)
		pace->vain_run_count = 0;
	if (census->has_layouts) {
		raise_to(&pace->measured.least_bytes,
			 inspection->is_peak || bytes <= watch->ledger_bytes + bytes / 64 ? bytes : 0);
		raise_to(&pace->measured.most_bytes, census->level.most_bytes);
	}
	ARRAY_EACH(subject, &census->subjects)
		if (subject->layout.own.anonymous && !watch->typical_own.anonymous)
			watch->typical_own = subject->layout.own;
	raise_to(&watch->next_census_us,
		 watch->collector->accounts->clock.now_us +
			 GREATER((uint64_t)CENSUS_PERIOD_US, census->counting_ns * CENSUS_DUTY / NS_PER_US));
	trend_add(&watch->trend, bytes, margin_bytes, pace->now_ns, watch->next_census_us);
}

static void release_waiters(struct watch *watch, bool was_worth_it)
{
	uint64_t now_ns = elapsed_ns(watch);
	ARRAY_EACH(waiter, &watch->served)
		if (!was_worth_it && waiter->record.reason != SYNC_SNAPSHOT)
			pace_waited_in_vain(&watch->pace, waiter->record.reason, waiter->claim,
					    (now_ns - LESSER(waiter->since_ns, now_ns)) /
							    watch->served.count +
						    WAKING_NS);
	pace_advance(&watch->pace, now_ns, &watch->collector->control->patience);
	ARRAY_EACH(waiter, &watch->served)
		intake_answer(&watch->collector->intake, waiter->thread, waiter->record.ticket);
	watch->served.count = 0;
}

static void conclude(void *argument)
{
	struct inspection *inspection = argument;
	struct watch *watch = watch_of(inspection->collector);
	uint64_t started_ns = work_clock_ns(), heap_bytes = 0;
	ARRAY_EACH(specimen, &inspection->specimens)
		heap_bytes += specimen->live_bytes;
	watch->counting = NULL;
	bool has_ends = false, has_largest_end = choose_ends(watch, inspection, &has_ends);
	inspection->is_peak = is_better_peak(watch, inspection, heap_bytes);
	inspection->is_moment &= inspection->census.has_layouts;
	follow_level(watch, inspection);
	release_waiters(watch, inspection->is_peak || has_largest_end);
	figures_enter(inspection, watch->pace.measured.least_bytes);
	inspection_copy_blocks(inspection, inspection->is_peak);

	uint64_t cost_ns = inspection->census.layouts_ns + work_clock_ns() - started_ns;
	watch->pace.work_ns -= (int64_t)cost_ns;
	if (inspection->is_peak) {
		watch->pace.inspection_ns = cost_ns;
		watch->ledger_bytes = inspection->census.level.least_bytes;
		watch->ledger_heap_bytes = heap_bytes;
		if (watch->ripening)
			watch->pace.work_ns -=
				(int64_t)(inspection_copied_bytes(watch->ripening) / COPIED_BYTES_PER_NS);
		discard(watch, TAKE(watch->ripening));
	}
	if (has_ends || inspection->is_moment) {
		start_inventories(watch, inspection);
	} else if (inspection->is_peak) {
		watch->ripening = inspection;
		inspection->is_deferred = true;
		watch->ripe_us = inspection->collector->accounts->clock.now_us +
				 GREATER((uint64_t)RIPENING_US, ripening_pause_us(watch));
	} else {
		discard(watch, inspection);
	}
}

static void count(void *argument)
{
	struct inspection *inspection = argument;
	struct watch *watch = watch_of(inspection->collector);
	census_take(&inspection->census, &watch->unwind_tables);
	const struct subject *largest = NULL;
	ARRAY_EACH(subject, &inspection->census.subjects)
		if (subject->is_alive && (!largest || subject->anonymous_share > largest->anonymous_share))
			largest = subject;
	if (largest && inspection->census.has_layouts)
		cgroup_follow(&watch->cgroup, largest->pid);
	collector_post(inspection->collector, conclude, inspection);
}

static void mark_ending(struct inspection *inspection, uint32_t image)
{
	for (size_t i = 0; i < inspection->specimens.count; i++)
		inspection->census.subjects.items[i].is_ending |=
			inspection->specimens.items[i].image == image;
}

/// Moves the waiters whom this inspection serves to `served`, and returns the greatest urgency among them.
static enum urgency take_waiters(struct watch *watch, struct inspection *inspection, enum urgency urgency)
{
	size_t left = 0;
	ARRAY_EACH(waiter, &watch->waiting) {
		enum sync_reason reason = waiter->record.reason;
		if (reason == SYNC_SNAPSHOT && watch->moment_times.count) {
			watch->waiting.items[left++] = *waiter;
			continue;
		}
		array_add(&watch->served, *waiter);
		if (reason == SYNC_ENDING)
			mark_ending(inspection, waiter->thread.image);
		bool is_little = reason == SYNC_MANY_FREES ||
				 (reason == SYNC_LARGE_FREE && waiter->claim < watch->trend.last_bytes / 16);
		urgency = GREATER(urgency, is_little ? URGENCY_TURNING : URGENCY_FALLING);
	}
	watch->waiting.count = left;
	return urgency;
}

static struct inspection *begin_inspection(struct watch *watch, enum urgency urgency)
{
	struct inspection *inspection = watch->counting =
		inspection_new(watch->collector, watch->typical_own);
	array_add(&watch->inspections, inspection);
	if (watch->moment_times.count) {
		inspection->is_moment = true;
		inspection->time = watch->moment_times.items[0];
		memmove(watch->moment_times.items, watch->moment_times.items + 1,
			--watch->moment_times.count * sizeof *watch->moment_times.items);
		inspection_copy_blocks(inspection, true);
	}
	urgency = take_waiters(watch, inspection, urgency);
	if (!inspection->is_moment)
		inspection->census.worth_layouts = pace_worth_layouts(&watch->pace, urgency);
	raise_to(&watch->heap_seen_bytes, watch->collector->accounts->totals[RESOURCE_HEAP].live_bytes);
	return inspection;
}

/// Whether the heap has begun to shrink from a height at which no census has seen it.
static bool heap_has_turned(struct watch *watch)
{
	const struct gauge *heap = &watch->collector->accounts->totals[RESOURCE_HEAP];
	uint64_t margin_bytes = 2 * pace_margin_bytes(&watch->pace);
	return heap->peak_bytes > watch->heap_seen_bytes + margin_bytes &&
	       heap->live_bytes + margin_bytes < heap->peak_bytes;
}

/// A level that has lasted long has paid for its measurement.
static enum urgency urgency_of_timer(const struct watch *watch)
{
	uint64_t level_ns = watch->pace.now_ns - watch->trend.level_since_ns;
	if (level_ns < 3 * NS_PER_US * CENSUS_PERIOD_US / 2)
		return URGENCY_GROWING;
	return level_ns < watch->pace.inspection_ns * watch->pace.work_duty ? URGENCY_TURNING
									    : URGENCY_FALLING;
}

static void start_census(struct watch *watch)
{
	bool is_asked = watch->waiting.count || watch->moment_times.count,
	     has_turned = heap_has_turned(watch);
	if (watch->counting || watch->is_finishing ||
	    !(is_asked || has_turned || watch->collector->accounts->clock.now_us >= watch->next_census_us))
		return;
	struct inspection *inspection =
		begin_inspection(watch, has_turned ? URGENCY_TURNING : urgency_of_timer(watch));
	if (has_turned) {
		// The blocks are going fast, and their pages stay a while, so the blocks are taken first.
		uint64_t started_ns = work_clock_ns();
		watch->heap_seen_bytes = watch->collector->accounts->totals[RESOURCE_HEAP].peak_bytes;
		if (!is_asked && pace_affords(&watch->pace, URGENCY_FALLING))
			inspection_copy_blocks(inspection, true);
		watch->pace.work_ns -= (int64_t)(work_clock_ns() - started_ns);
	}
	worker_post(watch->counter, count, inspection);
}

/// A heap that has lost half is probably being taken apart. Explaining its peak now, beside the program,
/// saves the user that wait at the end.
static bool is_ripe(const struct watch *watch)
{
	const struct accounts *accounts = watch->collector->accounts;
	return accounts->clock.now_us >= watch->ripe_us ||
	       (accounts->totals[RESOURCE_HEAP].live_bytes < watch->ledger_heap_bytes / 2 &&
		accounts->clock.now_us >= watch->next_haste_us);
}

static void watch_poll(void *state)
{
	struct watch *watch = state;
	pace_advance(&watch->pace, elapsed_ns(watch), &watch->collector->control->patience);
	if (watch->ripening && is_ripe(watch))
		start_inventories(watch, TAKE(watch->ripening));
	start_census(watch);
}

/// Takes over a thread that waits before a large free, at its end or after a snapshot, to answer it after a
/// measurement.
static bool watch_hold(void *state, struct reader *reader, struct sync_record record)
{
	struct watch *watch = state;
	struct waiter waiter = { reader_thread(reader), record, reader->ring->claim,
				 intake_stamp_us(&watch->collector->intake, reader->stamp) * NS_PER_US };
	bool is_snapshot = record.reason == SYNC_SNAPSHOT;
	if ((record.reason >= SYNC_LARGE_FREE && record.reason <= SYNC_REPLACING) ||
	    (is_snapshot && watch->moment_times.count))
		array_add(&watch->waiting, waiter);
	else if (is_snapshot && watch->counting && watch->counting->is_moment)
		array_add(&watch->served, waiter);
	else
		return false;
	return true;
}

/// Ledgers of one time are added up, so no time is measured twice. In calls or bytes, time can stand still.
static bool measure_now(struct watch *watch)
{
	uint64_t time = watch->collector->accounts->time;
	if (watch->measured_time == time + 1)
		return false;
	watch->kept_time = watch->measured_time;
	watch->measured_time = time + 1;
	array_add(&watch->moment_times, time);
	return true;
}

static void watch_measure_moment(void *state)
{
	struct watch *watch = state;
	if (watch->moment_count == MAX_MEASURED_MOMENTS) {
		profile_note(watch->collector->profile, "unmeasured_snapshots", 0,
			     "The resident memory was measured only at the first %d snapshots.",
			     MAX_MEASURED_MOMENTS);
		return;
	}
	watch->moment_count++;
	watch_end_glance(watch);
	measure_now(watch);
}

void watch_glance(struct watch *watch)
{
	watch->is_glancing = measure_now(watch);
}

void watch_end_glance(struct watch *watch)
{
	// One that is still being measured stays, and serves a moment of the same time.
	if (watch->is_glancing && !watch_is_measuring(watch)) {
		archive_forget_moment(&watch->archive, watch->measured_time - 1);
		watch->measured_time = watch->kept_time;
	}
	watch->is_glancing = false;
}

bool watch_is_measuring(const struct watch *watch)
{
	ARRAY_EACH(inspection, &watch->inspections)
		if ((*inspection)->is_moment)
			return true;
	return watch->moment_times.count;
}

static void note_killed(void *state, uint32_t row)
{
	const struct watch *watch = state;
	const struct collector *collector = watch->collector;
	if (!collector->profile->rss_summary.traced)
		trend_note_sudden_end(&watch->trend, collector->profile, row,
				      collector->accounts->clock.now_us);
}

static void stop_workers(struct watch *watch)
{
	watch->is_finishing = true;
	worker_free(TAKE(watch->counter));
	worker_free(TAKE(watch->clerk));
	while (job_queue_run(&watch->collector->inbox))
		continue;
}

/// Measures the ends of the processes that are still running, and waits for all results.
static void watch_finish(void *state)
{
	struct watch *watch = state;
	stop_workers(watch);
	struct inspection *inspection = begin_inspection(watch, URGENCY_FALLING);
	ARRAY_EACH(subject, &inspection->census.subjects)
		subject->is_ending = true;
	if (inspection->census.subjects.count)
		count(inspection);
	job_queue_run(&watch->collector->inbox);
	if (watch->ripening)
		start_inventories(watch, TAKE(watch->ripening));
	job_queue_run(&watch->collector->inbox);
	figures_enter_end(watch->collector->profile, &watch->cgroup);
}

static void watch_free(void *state)
{
	struct watch *watch = state;

	stop_workers(watch);
	ARRAY_EACH(inspection, &watch->inspections)
		inspection_free(*inspection);
	array_free(&watch->inspections);
	array_free(&watch->waiting);
	array_free(&watch->served);
	array_free(&watch->moment_times);
	archive_free(&watch->archive);
	drop_unwind_tables(&watch->unwind_tables);
	drop_cgroup(&watch->cgroup);
}

struct archive *watch_archive(struct watch *watch)
{
	return &watch->archive;
}

static void renumber(void *state, const struct renumbering *numbers)
{
	struct watch *watch = state;
	archive_renumber_sites(&watch->archive, numbers->sites);
	if (!numbers->processes)
		return;
	archive_renumber_processes(&watch->archive, numbers->processes);
	ARRAY_EACH(inspection, &watch->inspections)
		ARRAY_EACH(specimen, &(*inspection)->specimens)
			specimen->row = numbers->processes[specimen->row];
}

static void save(void *state, struct profile *profile)
{
	archive_draw(&((struct watch *)state)->archive, profile);
}

static void read_pool(const struct incoming_record *in)
{
	runtime_pools_change(resident_notes_of(((struct watch *)in->state)->collector, in->image), in->body);
}

static void inherit_notes(void *state, struct image *parent, struct image *child)
{
	const struct collector *collector = ((struct watch *)state)->collector;
	struct resident_notes *from = resident_notes_of(collector, parent),
			      *to = resident_notes_of(collector, child);
	to->own = from->own;
	ARRAY_EACH(pool, &from->pools)
		array_add(&to->pools, *pool);
}

static void free_notes(void *state, struct image *image)
{
	struct resident_notes *notes = resident_notes_of(((struct watch *)state)->collector, image);
	array_free(&notes->pools);
	map_free(&notes->pool_numbers);
}

const struct feature rss_monitor_feature = {
	.state_bytes = sizeof(struct watch),
	.image_state_bytes = sizeof(struct resident_notes),
	.start = start,
	.records = (const struct record_handler[]){ { RECORD_POOL, read_pool, sizeof(struct pool_record) },
						    { 0 } },
	.sync = watch_hold,
	.round = watch_poll,
	.snapshot = watch_measure_moment,
	.fork = inherit_notes,
	.exit = free_notes,
	.killed = note_killed,
	.renumber = renumber,
	.finish = watch_finish,
	.save = save,
	.free = watch_free,
};
