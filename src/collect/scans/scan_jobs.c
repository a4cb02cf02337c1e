/// Passes scans between the collector's main thread and the two workers that run them.
#include "collect/scans/scan_jobs.h"

#include "account/heap_copy.h"
#include "base/clock.h"
#include "graph/holders/store.h"
#include "graph/leaks/store.h"

enum {
	/// A graph near the peak is worked out if no larger one has come for this long, and for WORK_DUTY
	/// times as long as the last one took.
	PEAK_HOLD_US = 5 * 1000 * 1000,
	WORK_DUTY = 10,
	/// A later graph makes one near the peak needless, unless it is smaller by one part in this many.
	SAME_SIZE_SHARE = 50,
};

void scan_jobs_start(struct scan_jobs *jobs)
{
	jobs->reader = worker_new(false);
	jobs->analyser = worker_new(false);
	jobs->reader_cache = module_cache_new(&jobs->search);
	jobs->analyser_cache = module_cache_new(&jobs->search);
}

/// Has the main thread run the function.
static void post(struct scan_job *job, job_function *run)
{
	struct scan_jobs *jobs = job->jobs;
	job_queue_post(jobs->inbox, run, job);
	control_ring_doorbell(jobs->intake->control);
}

static void end_job(struct scan_job *job)
{
	array_remove(&job->jobs->all, job);
	heap_copy_free(job->jobs->intake->accounts, job->copy);
	drop_agent_process(&job->process);
	drop_scan(&job->scan);
	free(job);
}

static void enter_leaks(struct scan_job *job)
{
	struct profile *profile = job->jobs->intake->accounts->profile;
	const struct scan *scan = &job->scan;
	if (scan->failure) {
		profile_note(profile, "leaks_unscanned", 0,
			     "A process was not scanned for leaks, because %s.", scan->failure);
		return;
	}
	leaks_store(profile, &job->jobs->holder_rows, &scan->leaks,
		    (struct leak_scan_facts){ job->purpose.occasion == OCCASION_END, job->time,
					      job->copy->new_sites, scan->unread_places, job->took_ns,
					      job->process.record.flags & SCAN_BEFORE_TEARDOWN });
}

static void note_no_graph(const struct scan_job *job)
{
	profile_note(job->jobs->intake->accounts->profile, "holders_unscanned", 0,
		     "The types and holders of a process are missing %s, because %s.",
		     job->purpose.occasion == OCCASION_PEAK  ? "near its peak"
		     : job->purpose.occasion == OCCASION_END ? "before its end"
							     : "at a snapshot",
		     job->scan.failure);
}

static void enter_graph(void *argument)
{
	struct scan_job *job = argument;
	struct profile *summary = TAKE(job->scan.holders);
	if (summary && job->scan.skips_holders) {
		holders_store_notes(job->jobs->intake->accounts->profile, summary);
		profile_free(summary);
	} else if (summary) {
		struct heap_graph *graph = &summary->heap_graphs.items[1];
		graph->process = job->process_row;
		graph->occasion = (uint8_t)job->purpose.occasion;
		graph->time = job->time;
		job->jobs->last_work_ns = graph->work_ns;
		if (job->copy->new_sites)
			holders_renumber_sites(summary, job->copy->new_sites);
		kept_graphs_add(&job->jobs->graphs, (struct kept_graph){ job->thread.image, summary });
	} else if (job->purpose.wants_graph) {
		note_no_graph(job);
	}
	if (job->scan.leaks_follow_objects)
		enter_leaks(job);
	end_job(job);
}

static void run_analysis(void *argument)
{
	struct scan_job *job = argument;
	uint64_t started_ns = clock_now_ns();
	scan_conclude_holders(&job->scan, job->jobs->analyser_cache);
	job->took_ns += clock_now_ns() - started_ns;
	post(job, enter_graph);
}

/// Only once the later reading has succeeded, since a process may be killed or run out of memory during it.
static void drop_smaller_peak(struct scan_jobs *jobs, const struct scan_job *later)
{
	ARRAY_EACH(entry, &jobs->all) {
		struct scan_job *job = *entry;
		if (job->held_until_us && job->thread.image == later->thread.image &&
		    job->heap_bytes - job->heap_bytes / SAME_SIZE_SHARE <= later->heap_bytes) {
			end_job(job);
			return;
		}
	}
}

static void enter_reading(void *argument)
{
	struct scan_job *job = argument;
	struct scan_jobs *jobs = job->jobs;
	const struct accounts *accounts = jobs->intake->accounts;
	if (job->process.has_disturbed_threads)
		profile_note(
			accounts->profile, "leaks_disturbed", 0,
			"Stopping a thread for a scan may have made one of its system calls return early, or "
			"wait longer than its timeout.");
	if (job->purpose.wants_leaks && !job->scan.leaks_follow_objects)
		enter_leaks(job);
	// Another allocator's free memory takes no block from a holder; it only hides those that are lost.
	unsigned unheeded = job->purpose.wants_leaks ? 0 : SCAN_OTHER_ALLOCATOR | SCAN_PATCHED_ALLOCATOR;
	if (!job->scan.failure)
		leaks_note_limits(accounts->profile, job->process.record.flags & ~unheeded,
				  job->scan.stopped.gaps_unknown);
	// Only the copy's numbers for sites are still needed.
	live_table_free(&job->copy->blocks);
	if (!job->scan.code) {
		end_job(job);
		return;
	}
	jobs->was_read(jobs, job);
	if (job->scan.failure) {
		// Memory may be running out, so the last good reading should not wait any longer.
		if (jobs->reader)
			scan_jobs_release_peaks(jobs, job->thread.image);
		enter_graph(job);
		return;
	}
	if (job->purpose.wants_graph)
		drop_smaller_peak(jobs, job);
	if (job->purpose.occasion == OCCASION_PEAK)
		job->held_until_us =
			accounts->clock.now_us +
			GREATER(jobs->last_work_ns / NS_PER_US * WORK_DUTY, (uint64_t)PEAK_HOLD_US);
	else
		worker_post(jobs->analyser, run_analysis, job);
}

static void answer(void *argument)
{
	const struct scan_job *job = argument;
	if (job->thread.ring)
		intake_answer(job->jobs->intake, job->thread, job->process.record.ticket + SCAN_DONE);
}

static void run_reading(void *argument)
{
	struct scan_job *job = argument;
	uint64_t started_ns = clock_now_ns();
	job->scan.index = block_index_of_table(&job->copy->blocks, job->copy->born_us);
	agent_process_read(&job->process, &job->scan, job->jobs->reader_cache);
	job->scan.read_ns = clock_now_ns() - started_ns;
	post(job, answer);
	scan_conclude_leaks(&job->scan);
	job->took_ns = clock_now_ns() - started_ns;
	post(job, enter_reading);
}

void scan_jobs_add(struct scan_jobs *jobs, struct scan_job *job)
{
	array_add(&jobs->all, job);
	if (jobs->reader) {
		worker_post(jobs->reader, run_reading, job);
	} else {
		job->scan.failure = "the recording ended first";
		enter_reading(job);
	}
}

size_t scan_jobs_backlog(const struct scan_jobs *jobs, uint32_t image_number)
{
	size_t count = 0;
	ARRAY_EACH(job, &jobs->all)
		count += (*job)->thread.image == image_number && (*job)->scan.code &&
			 (*job)->purpose.occasion == OCCASION_MOMENT;
	return count;
}

static void release_peak(struct scan_job *job)
{
	job->held_until_us = 0;
	worker_post(job->jobs->analyser, run_analysis, job);
}

void scan_jobs_release_peaks(struct scan_jobs *jobs, uint32_t ended_image)
{
	ARRAY_EACH(job, &jobs->all)
		if ((*job)->held_until_us && ((*job)->thread.image == ended_image ||
					      (*job)->held_until_us <= jobs->intake->accounts->clock.now_us))
			release_peak(*job);
}

void scan_jobs_renumber(struct scan_jobs *jobs, const struct renumbering *numbers)
{
	struct profile *profile = jobs->intake->accounts->profile;
	ARRAY_EACH(reach, &profile->reaches) {
		reach->site = numbers->sites[reach->site];
		reach->leader_site = numbers->sites[reach->leader_site];
	}
	leaks_sort_reaches(profile);
	kept_graphs_renumber(&jobs->graphs, numbers);
	ARRAY_EACH(job, &jobs->all)
		if (numbers->processes)
			(*job)->process_row = numbers->processes[(*job)->process_row];
}

void scan_jobs_finish(struct scan_jobs *jobs)
{
	worker_free(TAKE(jobs->reader));
	job_queue_run(jobs->inbox);
	ARRAY_EACH(job, &jobs->all)
		if ((*job)->held_until_us)
			release_peak(*job);
	worker_free(TAKE(jobs->analyser));
	job_queue_run(jobs->inbox);
}

void scan_jobs_free(struct scan_jobs *jobs)
{
	scan_jobs_finish(jobs);
	module_cache_free(jobs->reader_cache);
	module_cache_free(jobs->analyser_cache);
	kept_graphs_free(&jobs->graphs);
	array_free(&jobs->all);
	map_free(&jobs->holder_rows);
}
