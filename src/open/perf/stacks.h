/// Works out the stack of each sample: from the kernel's call chain, from the copied registers and stack, or
/// from the processor's record of calls (LBR).
#pragma once

#include "open/perf/tasks.h"

enum {
	PERF_STACK_STEP_BYTES = 4096,
	PERF_STACK_STEPS = 16, ///< Up to the most that perf can copy.
};

/// Zero all but `tasks`.
struct perf_stacks {
	struct perf_tasks *tasks;
	uint32_t kernel_module; ///< 0 until there is a frame in the kernel.

	// The rest is private.
	ARRAY(uint32_t) frames;
	uint64_t count, chained_count, bare_count, foreign_count;
	/// Of the stacks that reach beyond their copy: how many, and how many each larger copy would add.
	uint64_t cut_count, held_counts[PERF_STACK_STEPS], too_deep_count;
	uint64_t copy_bytes, deepest_bytes;
};

void drop_perf_stacks(struct perf_stacks *stacks);

/// The node of the sample's stack. `arch` is as the header gives it.
uint32_t perf_stacks_add(struct perf_stacks *stacks, const struct perf_record *record,
			 const struct perf_event_attr *attr, const struct perf_sample *sample,
			 struct perf_thread *thread, const char *arch);
/// Notes in the profile what the stacks lack, and how to record them whole.
void perf_stacks_finish(const struct perf_stacks *stacks);
