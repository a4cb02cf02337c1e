/// What tracing.c and traced_peaks.c share: the state of a recording under --pages.
#pragma once

#include "collect/core/state.h"
#include "collect/resident/tracing.h"

#include <semaphore.h>

struct tracing {
	struct collector *collector;
	sem_t room; ///< For events that the main thread has yet to enter.
	sem_t entered;

	// The main thread's.
	uint64_t stored_ledger_bytes; ///< The total at which the peak's ledgers were taken.
	uint64_t peak_at_most_bytes; ///< The highest bound from inexact counters that stood in for a count.

	// The tracing thread's.
	uint64_t peak_bytes, peak_anonymous_bytes;
	uint64_t counter_error_bytes; ///< Per process.
	uint64_t last_faults; ///< A hash of the tree's counts of page faults when it was last measured.
	uint64_t last_files, last_file_bytes; ///< The same of its pages of files, and what they added up to.
	/// The anonymous bytes at the last count, and by the counters then. The second is 0 if pages were
	/// shared.
	uint64_t last_anonymous_bytes, last_counted_bytes;
	uint64_t ledger_bytes; ///< The highest total of any count.
	uint64_t counting_ns; ///< The time that all counts have taken.
	bool owes_count; ///< The count of a peak was put off.
	uint64_t released_bytes; ///< At most, since that peak.
};

/// Waits if the main thread is far behind. The job must end with tracing_done().
void tracing_post(struct tracing *tracing, job_function *job, void *argument);
void tracing_done(struct tracing *tracing);
/// The living process of that id, or NULL.
struct live_process *tracing_process(const struct collector *collector, int32_t pid);

/// The observer's `measure`.
void tracing_measure(void *context, const struct traced_space *spaces, size_t count, int32_t pid,
		     uint64_t release_bytes, bool is_ending);
/// Adds notes on what was left unmeasured to save time.
void tracing_add_notes(const struct tracing *tracing, struct profile *profile);
