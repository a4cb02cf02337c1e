/// With `perf record --call-graph fp,defer`, a sample's call chain ends in a cookie. The program's part of
/// the chain comes in a record of its own when the thread leaves the kernel. This joins the two.
#pragma once

#include "open/perf/record.h"

/// Zero all but the first two.
struct perf_deferred {
	/// Gets each sample once. `user_chain` has failed if it never came.
	void (*handle)(void *context, const struct perf_record *sample, struct cursor user_chain);
	void *context;
	uint64_t unjoined_count;

	// The rest is private.
	ARRAY(struct deferred_thread) threads;
	struct map thread_of_tid; ///< One more than the index.
	size_t waiting_bytes;
};

void drop_perf_deferred(struct perf_deferred *deferred);

/// Keeps a copy of the sample until the chain with its cookie comes.
void perf_deferred_add_sample(struct perf_deferred *deferred, const struct perf_record *record,
			      const struct perf_sample *sample);
/// `body` is that of a RECORD_DEFERRED_CHAIN.
void perf_deferred_add_chain(struct perf_deferred *deferred, int32_t tid, struct cursor body);
/// These two hand over the samples that still wait.
void perf_deferred_end_thread(struct perf_deferred *deferred, int32_t tid);
void perf_deferred_finish(struct perf_deferred *deferred);
