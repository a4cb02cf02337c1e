/// What tracing.c and traced_peaks.c share: the state of a recording under --pages.
#pragma once

#include "collect/core/state.h"
#include "collect/resident/tracing.h"

#include <semaphore.h>

struct tracing {
	struct collector *collector;
	sem_t room; ///< For events that the main thread has yet to enter.
	sem_t entered;

	// The tracing thread's.
	uint64_t peak_bytes, peak_anonymous_bytes;
	uint64_t counter_error_bytes; ///< Per process.
	uint64_t last_faults; ///< A hash of the tree's counts of page faults when it was last measured.
	uint64_t last_files, last_file_bytes; ///< The same of its pages of files, and what they added up to.
};

/// Waits if the main thread is far behind. The job must end with tracing_done().
void tracing_post(struct tracing *tracing, job_function *job, void *argument);
void tracing_done(struct tracing *tracing);
/// The living process of that id, or NULL.
struct live_process *tracing_process(const struct collector *collector, int32_t pid);

/// The observer's `measure`.
void tracing_measure(void *context, const struct traced_space *spaces, size_t count, int32_t pid,
		     bool is_ending);
