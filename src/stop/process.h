/// Stops all threads of another process, so that its memory can be read at one moment and the program does
/// not notice (stop/thread.h). If the caller dies, the kernel lets them run on.
#pragma once

#include "base/scope.h"
#include "stop/thread.h"

#include <stdatomic.h>

struct stop_request {
	int32_t pid;
	int32_t spared_tid; ///< A thread that runs on, as the process itself numbers it; or 0.
	bool has_agent; ///< And it listens for STOP_SIGNAL.
	bool despite_calls; ///< Stop even a thread that would notice.
	/// May be NULL. A thread of which it says false runs on and is stopped again, for up to half a
	/// second. Another thread than the caller's calls it.
	bool (*is_at_safe_point)(const void *context, const struct stopped_thread *thread);
	const void *context;
	/// May be NULL. Once it is not 0, the threads are let go.
	const _Atomic uint32_t *is_cancelled;
};

enum stop_outcome {
	STOP_DONE,
	STOP_FORBIDDEN, ///< ptrace is not allowed, or a debugger has a thread.
	STOP_WOULD_BE_NOTICED, ///< See thread_would_notice_stop().
	STOP_CALLS_UNSEEN, ///< The kernel does not tell which system call a thread is in, as under gVisor.
};

struct stop_result {
	enum stop_outcome outcome; ///< Unless it is STOP_DONE, no thread is stopped.
	const struct stopped_thread *threads;
	size_t thread_count;
	bool lacks_threads; ///< Some did not stop within two seconds, as when they wait for a disk.
	bool has_unsafe_threads; ///< Some never came to a safe point.
	bool has_disturbed_threads; ///< The call of some will return early or wait too long.
};

/// Any thread may use it, one at a time.
struct process_stop;

/// Returns once the threads are stopped, or cannot be. Never NULL.
struct process_stop *process_stop_new(const struct stop_request *request);
const struct stop_result *process_stop_result(const struct process_stop *stop);
/// Returns once the threads run again.
void process_stop_free(struct process_stop *stop);
DEFINE_DROP(process_stop)
