/// A running process that is to be inspected: the checks before it is touched, its stop, and its memory.
#pragma once

#include "base/address_ranges.h"
#include "base/error.h"
#include "graph/process/live_memory.h"
#include "inspect/inspect.h"
#include "stop/process.h"

enum {
	MAPPING_FUNCTION_COUNT = 7
};

struct inspected_process {
	int32_t pid;
	int32_t living_tid; ///< /proc shows the memory under this thread, even if the first has ended.
	struct memory_source *source;
	struct proc_usage usage; ///< When it was opened.
	struct proc_areas areas; ///< As of the stop, or else of the opening.
	struct process_stop *stop; ///< NULL while it runs.
	uint64_t stopped_ns; ///< How long its last stop took.

	// Private.
	struct live_memory *memory;
	int memory_fd; ///< The same that `memory` has.
	struct address_range malloc_code;
	struct address_range
		mapping_code[MAPPING_FUNCTION_COUNT]; ///< libc's wrappers of malloc's system calls.
	uint64_t stop_started_ns;
};

/// Does not disturb the process. Errors do not name it.
MUST_USE struct error *inspected_process_open(int32_t pid, struct inspected_process **out);
/// Lets it run on.
void inspected_process_free(struct inspected_process *process);
DEFINE_DROP(inspected_process)

/// Calls `options->announce`, if there is one.
void inspected_process_announce(const struct inspected_process *process,
				const struct inspect_options *options, bool with_pointers);

struct inspection_stop {
	bool despite_transfer; ///< Do not wait for the end of a write or a receive that would return short.
	uint64_t transfer_limit_ns; ///< How long to wait for that.
	bool has_agent; ///< See `struct stop_request`.
	/// May be NULL. False for a thread that must not be stopped where it is, although that is outside
	/// malloc.
	bool (*is_at_safe_point)(const void *context, const struct stopped_thread *thread);
	const void *context;
};

/// Stops all threads, each outside glibc's malloc if it can be. Until inspected_process_resume(), Ctrl-Z
/// cannot suspend the calling thread.
MUST_USE struct error *inspected_process_stop(struct inspected_process *process,
					      const struct inspection_stop *how);
void inspected_process_resume(struct inspected_process *process);
/// False once it has ended or called exec.
bool inspected_process_is_alive(const struct inspected_process *process);
