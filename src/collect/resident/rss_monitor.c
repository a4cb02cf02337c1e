/// Watches the resident size of the process tree, and decides when to scan its pages.
#include "collect/resident/rss_monitor.h"

#include "base/memory.h"
#include "collect/resident/footprint.h"
#include "collect/resident/rss_moments.h"
#include "collect/resident/rss_peaks.h"
#include "measure/rss_trend.h"
#include "measure/scan_budget.h"

enum {
	FIRST_SAMPLE_US = 5 * 1000,
	SAMPLE_PERIOD_US = 10 * 1000,
	SAMPLE_DUTY = 100, ///< Periodic samples take one part in this many of the time.
	/// Most peaks are soon overtaken, so one is explained only once it has stood this long.
	DEFERRAL_US = 1200 * 1000,
	ATTRIBUTION_DUTY = 50,
	COPIED_BYTES_PER_NS = 2,
	WAKING_NS = 50 * 1000, ///< What a wait costs beyond the time that we see of it.
	SETTLED_NS = 50 * 1000 * 1000,
	SETTLED_MARGIN_BYTES = 128 << 10,
	CGROUP_FOLLOW_PERIOD = 8, ///< In samples. A process may be moved to another cgroup at any time.
};

struct waiter {
	struct waiting_thread thread;
	struct sync_record record;
	uint64_t size_or_age, since_ns;
};

struct rss_monitor {
	struct collector *collector;
	struct worker *sampler_thread, *attribution_thread;
	struct scan_budget budget;
	struct rss_trend trend;
	struct ledger_store store;
	struct own_bytes typical_own;
	struct footprint_tracker footprint;
	/// These four belong to the sampler thread, until it has ended.
	struct cgroup cgroup;
	struct unwind_tables unwind_tables;
	struct ram_files *ram_files;
	unsigned sample_count;

	ARRAY(struct page_scan *) scans; ///< All that exist.
	struct page_scan *sampling; ///< With the counter.
	struct page_scan *deferred; ///< The peak, not yet explained.
	ARRAY(struct waiter)
	waiting, served; ///< Threads that wait for the next sample, and for the current one.
	struct rss_moments moments;
	bool is_finishing;

	uint64_t next_sample_us, deferred_until_us;
	uint64_t next_early_attribution_us; ///< Rate limit: no deferred peak is attributed early before this
					    ///< time.
	uint64_t attribution_ns; ///< What the last peak cost to explain.
	uint64_t heap_seen_bytes; ///< The greatest size of the heap at which a sample was taken.
	uint64_t ledger_bytes, ledger_heap_bytes; ///< When the peak's ledger was taken.
	uint64_t early_freed_bytes; ///< Between the reading of its pages and of its blocks.
	uint64_t largest_end_bytes;
	uint64_t settled_since_ns; ///< The start of the last level that was given a closer look.
	/// The cgroup has neared its limit: the pages are to be read, and then a checkpoint saved.
	bool wants_pages, wants_save;
	bool wants_new_ledger; ///< The next scan replaces the peak's ledger, even at a lower total.
};

extern const struct feature rss_monitor_feature;

struct rss_monitor *rss_monitor_of(const struct collector *collector)
{
	return feature_state(collector, &rss_monitor_feature);
}

static struct error *start(void *state, struct collector *collector)
{
	struct rss_monitor *monitor = state;
	*monitor = (struct rss_monitor){ collector, worker_new(false), worker_new(false),
					 scan_budget_start(collector->settings.sample_bytes),
					 .next_sample_us = FIRST_SAMPLE_US };
	monitor->moments = (struct rss_moments){ collector, &monitor->store };
	monitor->ram_files = ram_files_new(collector->profile->run.started_unix_ns);
	scan_budget_advance(&monitor->budget, 0, &collector->control->wait_limits);
	return NULL;
}

static uint64_t elapsed_ns(const struct rss_monitor *monitor)
{
	return clock_now_ns() - monitor->collector->intake.started_ns;
}

static uint64_t work_clock_ns(void)
{
	return clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
}

static void discard(struct rss_monitor *monitor, struct page_scan *scan)
{
	ARRAY_EACH(known, &monitor->scans)
		if (*known == scan)
			*known = monitor->scans.items[--monitor->scans.count];
	page_scan_free(scan);
}

static uint64_t attribution_pause_us(const struct rss_monitor *monitor)
{
	return monitor->attribution_ns * ATTRIBUTION_DUTY / NS_PER_US;
}

static void store_attributions(void *argument)
{
	struct page_scan *scan = argument;
	struct rss_monitor *monitor = rss_monitor_of(scan->collector);
	if (scan->is_deferred) {
		monitor->attribution_ns = scan->attribution_ns;
		monitor->next_early_attribution_us =
			scan->collector->accounts->clock.now_us + attribution_pause_us(monitor);
	} else {
		monitor->budget.work_ns -= (int64_t)scan->attribution_ns;
	}
	page_scan_store_attributions(scan, &monitor->store);
	discard(monitor, scan);
}

static void run_attribution(void *argument)
{
	struct page_scan *scan = argument;
	page_scan_take_attributions(scan);
	job_queue_post(&scan->collector->inbox, store_attributions, scan);
}

static void start_attributions(struct rss_monitor *monitor, struct page_scan *scan)
{
	if (monitor->collector->profile->rss_summary.traced) { // The tracer files its own, which are exact.
		discard(monitor, scan);
		return;
	}
	page_scan_prepare_attributions(scan);
	if (monitor->attribution_thread)
		worker_post(monitor->attribution_thread, run_attribution, scan);
	else
		run_attribution(scan);
}

/// Decides which ends get a ledger. True if one is the largest so far.
static bool choose_ends(struct rss_monitor *monitor, struct page_scan *scan, bool *any)
{
	bool has_largest = false;
	for (size_t i = 0; i < scan->targets.count; i++) {
		const struct process_rss *rss = &scan->sample.processes.items[i];
		uint64_t bytes =
			rss->is_alive && rss->is_ending ? resident_pages_whole_bytes(&rss->pages) : 0;
		bool is_largest = bytes > monitor->largest_end_bytes + monitor->largest_end_bytes / 16;
		scan->targets.items[i].wants_end = is_largest || (bytes && monitor->budget.work_ns > 0);
		*any |= scan->targets.items[i].wants_end;
		has_largest |= is_largest;
		monitor->largest_end_bytes = is_largest ? bytes : monitor->largest_end_bytes;
	}
	return has_largest;
}

/// Whether a ledger with a heap of this size would tell more than the one that we have, at the same total.
/// That one may have been taken when the blocks were still being entered, or were already being freed.
static bool has_fuller_heap(const struct rss_monitor *monitor, uint64_t heap_bytes)
{
	return heap_bytes > monitor->ledger_heap_bytes + 2 * scan_budget_margin_bytes(&monitor->budget);
}

/// Memory often creeps up a little while a program takes its heap apart. The ledger from before tells more.
static bool is_better_peak(const struct rss_monitor *monitor, const struct page_scan *scan,
			   uint64_t heap_bytes)
{
	uint64_t bytes = scan->sample.total.least_bytes,
		 margin_bytes = scan_budget_margin_bytes(&monitor->budget);
	if (!scan->sample.has_pages)
		return false;
	if (bytes <= monitor->ledger_bytes)
		return bytes + margin_bytes >= monitor->budget.measured.least_bytes &&
		       has_fuller_heap(monitor, heap_bytes);
	// Blocks that were freed since the pages were read would leave those pages unaccounted for.
	if (!scan->has_blocks && page_scan_freed_bytes(scan) > bytes / 16 && monitor->ledger_bytes)
		return false;
	return heap_bytes + margin_bytes >= monitor->ledger_heap_bytes ||
	       bytes > monitor->ledger_bytes + monitor->ledger_bytes / 64;
}

static void follow_total(struct rss_monitor *monitor, const struct page_scan *scan)
{
	const struct rss_sample *sample = &scan->sample;
	struct scan_budget *budget = &monitor->budget;
	uint64_t bytes = sample->total.least_bytes, margin_bytes = scan_budget_margin_bytes(budget);
	if (bytes > budget->measured.least_bytes + margin_bytes)
		budget->wasted_run_count = 0;
	if (sample->has_pages) {
		raise_to(&budget->measured.least_bytes,
			 scan->is_peak || bytes <= monitor->ledger_bytes + bytes / 64 ? bytes : 0);
		raise_to(&budget->measured.most_bytes, sample->total.most_bytes);
	}
	ARRAY_EACH(rss, &sample->processes)
		if (rss->pages.own.anonymous && !monitor->typical_own.anonymous)
			monitor->typical_own = rss->pages.own;
	raise_to(&monitor->next_sample_us,
		 monitor->collector->accounts->clock.now_us +
			 GREATER((uint64_t)SAMPLE_PERIOD_US, sample->counting_ns * SAMPLE_DUTY / NS_PER_US));
	raise_to(&budget->size.resident_bytes, bytes);
	rss_trend_add(&monitor->trend, bytes, margin_bytes, budget->now_ns, monitor->next_sample_us);
}

static void release_waiters(struct rss_monitor *monitor, bool was_worth_it)
{
	uint64_t now_ns = elapsed_ns(monitor);
	ARRAY_EACH(waiter, &monitor->served)
		if (waiter->record.reason == SYNC_TEARDOWN)
			monitor->budget.teardown_size = monitor->budget.size;
	ARRAY_EACH(waiter, &monitor->served)
		if (!was_worth_it && waiter->record.reason != SYNC_SNAPSHOT)
			scan_budget_add_wasted_wait(
				&monitor->budget, waiter->record.reason, waiter->size_or_age,
				(now_ns - LESSER(waiter->since_ns, now_ns)) / monitor->served.count +
					WAKING_NS);
	scan_budget_advance(&monitor->budget, now_ns, &monitor->collector->control->wait_limits);
	ARRAY_EACH(waiter, &monitor->served)
		intake_answer(&monitor->collector->intake, waiter->thread, waiter->record.ticket);
	monitor->served.count = 0;
}

static void conclude(void *argument)
{
	struct page_scan *scan = argument;
	struct rss_monitor *monitor = rss_monitor_of(scan->collector);
	uint64_t started_ns = work_clock_ns(), heap_bytes = page_scan_heap_bytes(scan);
	monitor->sampling = NULL;
	bool has_ends = false, has_largest_end = choose_ends(monitor, scan, &has_ends);
	scan->is_peak = is_better_peak(monitor, scan, heap_bytes);
	scan->is_moment &= scan->sample.has_pages;
	follow_total(monitor, scan);
	release_waiters(monitor, scan->is_peak || has_largest_end || scan->ram_files.found_hidden_pages);
	rss_peaks_enter(scan, monitor->budget.measured.least_bytes);
	if (scan->is_peak)
		monitor->early_freed_bytes = scan->has_blocks ? 0 : page_scan_freed_bytes(scan);
	page_scan_copy_blocks(scan, scan->is_peak);
	scan->collector->profile->rss_summary.limit_bytes = monitor->cgroup.limit_bytes;
	if (footprint_enter(&monitor->footprint, scan))
		monitor->wants_pages = monitor->wants_save = true;

	uint64_t cost_ns = scan->sample.pages_ns + work_clock_ns() - started_ns;
	monitor->budget.work_ns -= (int64_t)cost_ns;
	if (scan->is_peak) {
		monitor->budget.page_scan_ns = cost_ns;
		monitor->ledger_bytes = scan->sample.total.least_bytes;
		monitor->ledger_heap_bytes = heap_bytes;
		if (monitor->deferred)
			monitor->budget.work_ns -=
				(int64_t)(page_scan_copied_bytes(monitor->deferred) / COPIED_BYTES_PER_NS);
		discard(monitor, TAKE(monitor->deferred));
	}
	if (has_ends || scan->is_moment || (scan->is_peak && scan->is_urgent)) {
		start_attributions(monitor, scan);
	} else if (scan->is_peak) {
		monitor->deferred = scan;
		scan->is_deferred = true;
		monitor->deferred_until_us = scan->collector->accounts->clock.now_us +
					     GREATER((uint64_t)DEFERRAL_US, attribution_pause_us(monitor));
	} else {
		discard(monitor, scan);
	}
}

static void count(void *argument)
{
	struct page_scan *scan = argument;
	struct rss_monitor *monitor = rss_monitor_of(scan->collector);
	rss_sample_take(&scan->sample, &monitor->unwind_tables);
	const struct process_rss *largest = NULL;
	ARRAY_EACH(rss, &scan->sample.processes)
		if (rss->is_alive && (!largest || rss->anonymous_share > largest->anonymous_share))
			largest = rss;
	if (largest && (scan->sample.has_pages || monitor->sample_count++ % CGROUP_FOLLOW_PERIOD == 0))
		cgroup_follow(&monitor->cgroup, largest->pid);
	scan->cgroup_usage = cgroup_read_usage(&monitor->cgroup);
	ram_files_read(monitor->ram_files, &scan->sample, &scan->ram_files);
	collector_post(scan->collector, conclude, scan);
}

static void mark_ending(struct page_scan *scan, uint32_t image)
{
	for (size_t i = 0; i < scan->targets.count; i++)
		scan->sample.processes.items[i].is_ending |= scan->targets.items[i].image == image;
}

/// Moves the threads that this scan serves to `served`, and returns the greatest urgency among them.
static enum urgency take_waiters(struct rss_monitor *monitor, struct page_scan *scan, enum urgency urgency)
{
	size_t left = 0;
	ARRAY_EACH(waiter, &monitor->waiting) {
		enum sync_reason reason = waiter->record.reason;
		if (reason == SYNC_SNAPSHOT && monitor->moments.times.count) {
			monitor->waiting.items[left++] = *waiter;
			continue;
		}
		array_add(&monitor->served, *waiter);
		if (reason == SYNC_ENDING)
			mark_ending(scan, waiter->thread.image);
		bool is_little =
			reason == SYNC_MANY_FREES ||
			(reason == SYNC_LARGE_FREE && waiter->size_or_age < monitor->trend.last_bytes / 16);
		urgency = GREATER(urgency, is_little ? URGENCY_TURNING : URGENCY_FALLING);
	}
	monitor->waiting.count = left;
	return urgency;
}

static struct page_scan *begin_page_scan(struct rss_monitor *monitor, enum urgency urgency)
{
	struct page_scan *scan = monitor->sampling = page_scan_new(monitor->collector, monitor->typical_own);
	array_add(&monitor->scans, scan);
	if (monitor->wants_new_ledger) {
		monitor->wants_new_ledger = false;
		monitor->ledger_bytes = monitor->ledger_heap_bytes = 0;
		monitor->budget.measured = (struct rss_bounds){ 0 };
	}
	if (monitor->moments.times.count) {
		scan->is_moment = true;
		scan->time = rss_moments_take(&monitor->moments);
		page_scan_copy_blocks(scan, true);
	}
	urgency = take_waiters(monitor, scan, urgency);
	if (!scan->is_moment)
		scan->sample.scan_above = scan_budget_threshold(&monitor->budget, urgency);
	uint64_t level_bytes = monitor->budget.measured.least_bytes;
	// The pages of a process are read at its end anyway. If it is the only one, any growth may count.
	if (scan->targets.count == 1 && scan->sample.processes.items->is_ending)
		scan->sample.scan_above.least_bytes =
			LESSER(scan->sample.scan_above.least_bytes, level_bytes);

	level_bytes -= LESSER(scan_budget_margin_bytes(&monitor->budget), level_bytes);
	if (monitor->wants_pages ||
	    (urgency != URGENCY_GROWING && has_fuller_heap(monitor, page_scan_heap_bytes(scan)) &&
	     scan_budget_affords(&monitor->budget, urgency)))
		scan->sample.scan_above.least_bytes =
			LESSER(scan->sample.scan_above.least_bytes, level_bytes);
	scan->is_urgent = monitor->wants_pages;
	monitor->wants_pages = false;
	raise_to(&monitor->heap_seen_bytes, monitor->collector->accounts->totals[RESOURCE_HEAP].live_bytes);
	return scan;
}

/// Whether the heap has begun to shrink from a size at which no sample was taken.
static bool heap_has_turned(struct rss_monitor *monitor)
{
	const struct gauge *heap = &monitor->collector->accounts->totals[RESOURCE_HEAP];
	uint64_t margin_bytes = 2 * scan_budget_margin_bytes(&monitor->budget);
	return heap->peak_bytes > monitor->heap_seen_bytes + margin_bytes &&
	       heap->live_bytes + margin_bytes < heap->peak_bytes;
}

/// A level that has lasted long has paid for its measurement.
static enum urgency urgency_of_timer(const struct rss_monitor *monitor)
{
	uint64_t level_ns = monitor->budget.now_ns - monitor->trend.level_since_ns;
	if (level_ns < 3 * NS_PER_US * SAMPLE_PERIOD_US / 2)
		return URGENCY_GROWING;
	return level_ns < monitor->budget.page_scan_ns * monitor->budget.work_duty ? URGENCY_TURNING
										   : URGENCY_FALLING;
}

/// Growth ends with a step that may be smaller than the usual margin. So once the size has been level for a
/// while, a much smaller one is worth a measurement, once.
static void lower_threshold_if_settled(struct rss_monitor *monitor, struct page_scan *scan)
{
	uint64_t since_ns = monitor->trend.level_since_ns, level_ns = monitor->budget.now_ns - since_ns;
	if (level_ns < SETTLED_NS || monitor->settled_since_ns == since_ns ||
	    urgency_of_timer(monitor) != URGENCY_FALLING ||
	    !scan_budget_affords(&monitor->budget, URGENCY_FALLING))
		return;
	monitor->settled_since_ns = since_ns;
	uint64_t *least_bytes = &scan->sample.scan_above.least_bytes,
		 *most_bytes = &scan->sample.scan_above.most_bytes;
	*least_bytes = LESSER(*least_bytes, monitor->budget.measured.least_bytes + SETTLED_MARGIN_BYTES);
	*most_bytes = LESSER(*most_bytes, monitor->budget.measured.most_bytes + SETTLED_MARGIN_BYTES);
}

static void start_sample(struct rss_monitor *monitor)
{
	bool is_asked = monitor->waiting.count || monitor->moments.times.count,
	     has_turned = heap_has_turned(monitor);
	if (monitor->sampling || monitor->is_finishing ||
	    !(is_asked || has_turned || monitor->wants_pages ||
	      monitor->collector->accounts->clock.now_us >= monitor->next_sample_us))
		return;
	struct page_scan *scan =
		begin_page_scan(monitor, has_turned ? URGENCY_TURNING : urgency_of_timer(monitor));
	lower_threshold_if_settled(monitor, scan);
	if (has_turned) {
		// The blocks are going fast, and their pages stay a while, so the blocks are taken first.
		uint64_t started_ns = work_clock_ns();
		monitor->heap_seen_bytes = monitor->collector->accounts->totals[RESOURCE_HEAP].peak_bytes;
		if (!is_asked && scan_budget_affords(&monitor->budget, URGENCY_FALLING))
			page_scan_copy_blocks(scan, true);
		monitor->budget.work_ns -= (int64_t)(work_clock_ns() - started_ns);
	}
	worker_post(monitor->sampler_thread, count, scan);
}

/// A heap that has lost half is probably being taken apart. Explaining its peak now, beside the program,
/// saves the user that wait at the end.
static bool deferred_is_due(const struct rss_monitor *monitor)
{
	const struct accounts *accounts = monitor->collector->accounts;
	return monitor->wants_save || accounts->clock.now_us >= monitor->deferred_until_us ||
	       (accounts->totals[RESOURCE_HEAP].live_bytes < monitor->ledger_heap_bytes / 2 &&
		accounts->clock.now_us >= monitor->next_early_attribution_us);
}

static void rss_monitor_poll(void *state)
{
	struct rss_monitor *monitor = state;
	monitor->budget.size.heap_bytes = monitor->collector->accounts->totals[RESOURCE_HEAP].peak_bytes;
	scan_budget_advance(&monitor->budget, elapsed_ns(monitor), &monitor->collector->control->wait_limits);
	if (monitor->deferred && deferred_is_due(monitor))
		start_attributions(monitor, TAKE(monitor->deferred));
	start_sample(monitor);
}

/// Takes over a thread that waits before a large free, at its end or after a snapshot, to answer it after a
/// measurement.
static bool rss_monitor_hold(void *state, struct reader *reader, struct sync_record record)
{
	struct rss_monitor *monitor = state;
	struct waiter waiter = { reader_thread(reader), record, reader->ring->sync_amount,
				 intake_stamp_us(&monitor->collector->intake, reader->stamp) * NS_PER_US };
	bool is_snapshot = record.reason == SYNC_SNAPSHOT;
	if ((record.reason >= SYNC_LARGE_FREE && record.reason <= SYNC_TEARDOWN) ||
	    (is_snapshot && monitor->moments.times.count))
		array_add(&monitor->waiting, waiter);
	else if (is_snapshot && monitor->sampling && monitor->sampling->is_moment)
		array_add(&monitor->served, waiter);
	else
		return false;
	return true;
}

static void rss_monitor_measure_moment(void *state)
{
	struct rss_monitor *monitor = state;
	rss_moments_add_snapshot(&monitor->moments, rss_monitor_is_measuring(monitor));
}

void rss_monitor_replace_ledger(struct rss_monitor *monitor)
{
	monitor->wants_new_ledger = monitor->wants_pages = true;
}

void rss_monitor_begin_live_view(struct rss_monitor *monitor)
{
	rss_moments_begin_live_view(&monitor->moments);
}

void rss_monitor_end_live_view(struct rss_monitor *monitor)
{
	rss_moments_end_live_view(&monitor->moments, rss_monitor_is_measuring(monitor));
}

bool rss_monitor_is_measuring(const struct rss_monitor *monitor)
{
	ARRAY_EACH(scan, &monitor->scans)
		if ((*scan)->is_moment)
			return true;
	return monitor->moments.times.count;
}

bool rss_monitor_take_save_request(struct rss_monitor *monitor)
{
	if (!monitor->wants_save || monitor->wants_pages)
		return false;
	ARRAY_EACH(scan, &monitor->scans)
		if ((*scan)->is_urgent || (*scan)->is_peak)
			return false;
	monitor->wants_save = false;
	return true;
}

static void note_killed(void *state, uint32_t row)
{
	const struct rss_monitor *monitor = state;
	const struct collector *collector = monitor->collector;
	if (!collector->profile->rss_summary.traced)
		rss_trend_note_sudden_end(&monitor->trend, collector->profile, row,
					  collector->accounts->clock.now_us);
}

static void stop_workers(struct rss_monitor *monitor)
{
	monitor->is_finishing = true;
	worker_free(TAKE(monitor->sampler_thread));
	worker_free(TAKE(monitor->attribution_thread));
	while (job_queue_run(&monitor->collector->inbox))
		continue;
}

/// Measures the ends of the processes that are still running, and waits for all results.
static void rss_monitor_finish(void *state)
{
	struct rss_monitor *monitor = state;
	stop_workers(monitor);
	struct page_scan *scan = begin_page_scan(monitor, URGENCY_FALLING);
	ARRAY_EACH(rss, &scan->sample.processes)
		rss->is_ending = true;
	if (scan->sample.processes.count)
		count(scan);
	job_queue_run(&monitor->collector->inbox);
	if (monitor->deferred)
		start_attributions(monitor, TAKE(monitor->deferred));
	job_queue_run(&monitor->collector->inbox);
	rss_peaks_enter_end(monitor->collector->profile, &monitor->cgroup);
}

static void rss_monitor_free(void *state)
{
	struct rss_monitor *monitor = state;

	stop_workers(monitor);
	ARRAY_EACH(scan, &monitor->scans)
		page_scan_free(*scan);
	array_free(&monitor->scans);
	array_free(&monitor->waiting);
	array_free(&monitor->served);
	rss_moments_free(&monitor->moments);
	ledger_store_free(&monitor->store);
	drop_unwind_tables(&monitor->unwind_tables);
	drop_cgroup(&monitor->cgroup);
	ram_files_free(monitor->ram_files);
	drop_footprint_tracker(&monitor->footprint);
}

struct ledger_store *rss_monitor_ledgers(struct rss_monitor *monitor)
{
	return &monitor->store;
}

static void renumber(void *state, const struct renumbering *numbers)
{
	struct rss_monitor *monitor = state;
	ledger_store_renumber_sites(&monitor->store, numbers->sites);
	footprint_renumber(&monitor->footprint, numbers->sites);
	if (!numbers->processes)
		return;
	ledger_store_renumber_processes(&monitor->store, numbers->processes);
	ARRAY_EACH(scan, &monitor->scans)
		ARRAY_EACH(target, &(*scan)->targets)
			target->row = numbers->processes[target->row];
}

static void save(void *state, struct profile *profile)
{
	const struct rss_monitor *monitor = state;
	ledger_store_save(&monitor->store, profile);
	rss_peaks_check_ledger(profile, monitor->early_freed_bytes);
	footprint_save(&monitor->footprint, profile);
}

const struct feature rss_monitor_feature = {
	.state_bytes = sizeof(struct rss_monitor),
	.start = start,
	.sync = rss_monitor_hold,
	.round = rss_monitor_poll,
	.snapshot = rss_monitor_measure_moment,
	.killed = note_killed,
	.renumber = renumber,
	.finish = rss_monitor_finish,
	.save = save,
	.free = rss_monitor_free,
};
