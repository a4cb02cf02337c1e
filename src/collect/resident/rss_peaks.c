/// Enters the result of a page scan in the profile's resident peaks and chart.
#include "collect/resident/rss_peaks.h"

#include "base/file.h"
#include "base/units.h"
#include "collect/processes/blind_spots.h"
#include "collect/resident/resident_notes.h"
#include "collect/resident/rss_monitor.h"

#include <signal.h>

/// The kernel's counters include the agent's memory, whose size is known only as of the last time that pages
/// were read.
static uint64_t least_counter_error(uint64_t bytes)
{
	return GREATER(bytes / 400, 512 * KIB);
}

/// On a machine with many CPUs, the counters of a process with many threads lag by more than that.
static uint64_t counter_error(const struct page_scan *scan, uint64_t bytes)
{
	uint64_t thread_count = scan->collector->profile->threads.count; // Those that have ended too.
	ARRAY_EACH(rss, &scan->sample.processes)
		raise_to(&thread_count, rss->usage.thread_count);
	return GREATER(least_counter_error(bytes), proc_counter_lag_bytes(thread_count));
}

static void raise_peak(struct rss_summary *rss_summary, uint64_t bytes, uint64_t time)
{
	if (bytes > rss_summary->peak_bytes && !rss_summary->traced) {
		rss_summary->peak_bytes = bytes;
		rss_summary->peak_time = time;
	}
}

/// Returns the highest of the processes' own peaks, which the tree's cannot be below.
static uint64_t enter_processes(const struct page_scan *scan)
{
	struct collector *collector = scan->collector;
	uint64_t highest_bytes = 0;
	for (size_t i = 0; i < scan->targets.count; i++) {
		const struct process_rss *rss = &scan->sample.processes.items[i];
		const struct scanned_process *target = &scan->targets.items[i];
		if (rss->is_hidden)
			blind_spot_pages(collector->profile, target->row,
					 rss->is_alive ? PAGES_HIDDEN : PAGES_UNCOUNTED);
		if (!rss->is_alive)
			continue;
		if (rss->usage.huge_bytes)
			blind_spot_pages(collector->profile, target->row, PAGES_HUGE);
		bool knows_own = rss->pages.areas.count || rss->pages.own.anonymous;
		struct image *image = knows_own ? page_scan_image(scan, target) : NULL;
		if (image)
			resident_notes_of(collector, image)->own = rss->pages.own;
		if (image && *rss->title)
			collector->profile->processes.items[target->row].title = string_pool_borrow(
				&collector->profile->strings, rss->title, sizeof rss->title);
		// A process that was running before the recording may have had its peak then.
		bool is_older = target->row == 1 && !collector->options->root_path;
		uint64_t own_peak = is_older ? process_rss_bytes(rss) : process_rss_highest_bytes(rss);
		raise_to(&collector->profile->processes.items[target->row].resident_peak_bytes,
			 GREATER(own_peak, resident_pages_whole_bytes(&rss->pages)));
		raise_to(&highest_bytes, own_peak);
	}
	return highest_bytes;
}

static void enter_unknown_child(struct collector *collector, const struct unknown_child *unknown)
{
	if (map_get(&collector->tree.row_by_pid, (uint64_t)unknown->pid))
		return;
	uint32_t parent_row = map_get(&collector->tree.row_by_pid, (uint64_t)unknown->parent_pid);
	struct live_process *process = process_tree_process(&collector->tree, unknown->pid);
	process_tree_set_parent(&collector->tree, process, parent_row);
	stored_process(&collector->tree, process)->command =
		stored_process(&collector->tree, process)->executable =
			profile_intern(collector->profile, unknown->executable);
}

void rss_peaks_enter(const struct page_scan *scan, uint64_t measured_bytes)
{
	struct collector *collector = scan->collector;
	struct rss_summary *rss_summary = &collector->profile->rss_summary;
	const struct rss_sample *sample = &scan->sample;
	uint64_t highest_bytes = enter_processes(scan);
	raise_to(&highest_bytes, sample->total.least_bytes);
	if (sample->has_pages)
		raise_peak(rss_summary, sample->total.least_bytes, scan->time);
	if (highest_bytes > measured_bytes + counter_error(scan, measured_bytes) || !measured_bytes)
		raise_peak(rss_summary, highest_bytes, scan->time);
	if (!rss_summary->traced)
		raise_to(&rss_summary->peak_anonymous_bytes,
			 LESSER(sample->anonymous_bytes, rss_summary->peak_bytes));
	if (sample->rss_bytes && !pagemap_exists())
		profile_note(collector->profile, "no_pagemap", 0,
			     "What is resident and what is shared: this kernel has no pagemap, so the peak "
			     "is the highest sum of RSS that was sampled. In place of gVisor, use docker run "
			     "--runtime=runc.");
	raise_to(&rss_summary->system_bytes, sample->system_bytes);
	if (sample->rss_bytes)
		chart_add_resident(
			&collector->accounts->chart,
			&(struct sample){ .rss_bytes = GREATER(sample->rss_bytes, sample->total.least_bytes),
					  .pss_bytes = sample->total.least_bytes,
					  .virtual_bytes = sample->virtual_bytes,
					  .swap_bytes = sample->swap_bytes,
					  .available_bytes = sample->available_bytes });
	ARRAY_EACH(unknown, &sample->unknown_children)
		enter_unknown_child(collector, unknown);
}

/// A shell passes on the status of a child that was killed, so size decides who it really was.
static struct process *likeliest_victim(struct profile *profile)
{
	struct process *victim = NULL;
	ROWS_EACH(process, &profile->processes)
		if (process->exit == 128 + SIGKILL && !process->oom_killed &&
		    (!victim || process->resident_peak_bytes > victim->resident_peak_bytes))
			victim = process;
	return victim;
}

void rss_peaks_check_ledger(struct profile *profile, uint64_t early_freed_bytes)
{
	struct rss_summary *rss_summary = &profile->rss_summary;
	uint64_t bytes = 0, time = 0;
	ROWS_EACH(ledger, &profile->ledgers) {
		bytes += ledger->occasion == OCCASION_PEAK ? ledger_total(ledger) : 0;
		time = ledger->occasion == OCCASION_PEAK ? ledger->time : time;
	}
	if (!bytes || rss_summary->traced)
		return;
	uint64_t margin_bytes = GREATER(rss_summary->peak_bytes / 32, 2 * MIB);
	if (bytes + margin_bytes >= rss_summary->peak_bytes)
		rss_summary->peak_time = time;
	else
		profile_note(profile, "ledger_time", 0,
			     "What was in RAM at the very peak: its parts were measured at another time, "
			     "when the total was %s.",
			     format_size(bytes).text);
	if (early_freed_bytes > margin_bytes)
		profile_note(profile, "ledger_time", 0,
			     "Who had %s of the peak: it was freed while it was being measured, so it shows "
			     "as freed memory.",
			     format_size(early_freed_bytes).text);
}

static void note_doubted_peak(struct profile *profile)
{
	uint64_t peak_bytes = profile->rss_summary.peak_bytes, highest_bytes = 0;
	ROWS_EACH(process, &profile->processes)
		raise_to(&highest_bytes, process->resident_peak_bytes);
	if (!profile->rss_summary.traced && highest_bytes > peak_bytes + least_counter_error(peak_bytes) &&
	    highest_bytes <= peak_bytes + proc_counter_lag_bytes(UINT64_MAX))
		profile_note(
			profile, "counter_lag", 0,
			"Whether the resident peak was %s, as the kernel's high-water mark has it: with so "
			"many CPUs and threads, that may be off by the difference. --pages would tell.",
			format_size(highest_bytes).text);
}

void rss_peaks_enter_end(struct profile *profile, const struct cgroup *cgroup)
{
	note_doubted_peak(profile);
	if (cgroup_was_throttled(cgroup))
		profile_note(
			profile, "memory_high", 0,
			"What would have been resident without the cgroup's memory.high of %s: the kernel "
			"took pages back at that level.",
			format_size(cgroup->high_bytes).text);

	uint64_t kill_count = likeliest_victim(profile) ? cgroup_count_kills(cgroup) : 0;
	for (struct process *victim; kill_count && (victim = likeliest_victim(profile)); kill_count--) {
		victim->oom_killed = true;
		profile->rss_summary.oom_kill_count++;
	}
}
