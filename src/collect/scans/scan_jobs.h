/// The scans that have begun. One worker reads the stopped processes, and another works out their graphs, so
/// that no process waits for that. All functions are for the collector's main thread, which enters the
/// results.
#pragma once

#include "collect/intake/intake.h"
#include "collect/scans/kept_graphs.h"
#include "collect/scans/schedule.h"
#include "graph/agent_process.h"

struct scan_job {
	struct agent_process process;
	struct waiting_thread thread; ///< Its `ring` is NULL if the process has not asked for the scan.
	struct scan_purpose purpose;
	uint32_t process_row;
	uint64_t time, heap_bytes;
	uint64_t snapshot_us; ///< When its snapshot was taken.
	struct heap_copy *copy;
	struct scan scan;
	struct scan_jobs *jobs;

	// Private.
	uint64_t took_ns;
	uint64_t
		held_until_us; ///< Not 0 while a graph near the peak waits to see whether a larger one comes.
};

/// The creator sets the first four fields, and then calls scan_jobs_start().
struct scan_jobs {
	struct intake *intake;
	struct job_queue *inbox;
	struct search_path search;
	/// Called when a process has been read for a graph.
	void (*was_read)(struct scan_jobs *jobs, const struct scan_job *job);

	struct worker *reader; ///< NULL once the recording has ended.
	ARRAY(struct scan_job *) all;
	struct kept_graphs graphs;

	// Private.
	struct worker *analyser;
	struct module_cache *reader_cache, *analyser_cache;
	struct map holder_rows;
	uint64_t last_work_ns;
};

void scan_jobs_start(struct scan_jobs *jobs);
/// Takes over the job, whose process is stopped, and answers its thread once the process has been read.
void scan_jobs_add(struct scan_jobs *jobs, struct scan_job *job);
/// How many graphs of this image's snapshots have yet to be worked out.
size_t scan_jobs_backlog(const struct scan_jobs *jobs, uint32_t image_number);
/// Goes on with the graphs near a peak that have waited long enough, or whose image has this number.
void scan_jobs_release_peaks(struct scan_jobs *jobs, uint32_t ended_image);
void scan_jobs_renumber(struct scan_jobs *jobs, const struct renumbering *numbers);
/// Waits for all jobs, and enters their results. Later ones fail.
void scan_jobs_finish(struct scan_jobs *jobs);
void scan_jobs_free(struct scan_jobs *jobs);
