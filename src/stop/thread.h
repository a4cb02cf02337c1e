/// Stops one thread of another process with ptrace, so that its system call goes on afterwards as if there
/// had been no stop.
///
/// The kernel resumes most calls. Those of wire/interrupted_call.h it does not: one without a timeout is made
/// again, and the process's agent is asked to finish any other. Both are arranged as soon as the thread has
/// stopped, so they hold even if the tracer is killed. All functions must be called by the same thread.
#pragma once

#include "stop/syscall_sample.h"

#include <stddef.h>

enum {
	THREAD_REGISTER_WORDS = 96
};

struct thread_registers {
	uint64_t pc;
	uint64_t stack_bottom; ///< Nothing below it is in use.
	uint64_t thread_pointer;
	uint64_t words[THREAD_REGISTER_WORDS]; ///< All that may hold a pointer which is still in use.
};

struct stopped_thread {
	int32_t tid;
	struct thread_registers registers;
	/// Its call will return early or wait too long, unless thread_finish_call() can still help.
	bool is_disturbed;

	struct syscall_sample seen; ///< Just before the stop.

	// Private.
	struct system_call call;
	int64_t result;
	bool is_resumed; ///< The kernel will go on with `call`.
	uint64_t stopped_ns;
	uint64_t started_ns; ///< Of `call`, by CLOCK_REALTIME; 0 if unknown.
};

enum thread_state {
	THREAD_RUNNING,
	THREAD_STOPPED,
	THREAD_GONE,
};

/// Starts to trace the thread, which runs on. Gives 0, ESRCH if it has ended or runs only in the kernel, or
/// the reason for a refusal.
int thread_seize(int32_t tid, struct stopped_thread *out);
/// Whether the thread waits in a call that could not be put right after a stop.
bool thread_would_notice_stop(int32_t tid, bool has_agent);
/// Whether the thread's call may wait with part of its data moved.
bool call_may_be_half_done(int32_t tid, const struct system_call *call);
/// Asks a seized thread to stop.
void thread_interrupt(struct stopped_thread *thread);
/// Does not wait. Signals that come before the stop are passed on.
enum thread_state thread_poll(struct stopped_thread *thread);
/// For a stopped thread of a process whose agent listens for STOP_SIGNAL: has the agent finish the call that
/// the stop cut short, if there is one, once the thread runs again.
void thread_finish_call(int32_t pid, struct stopped_thread *thread);
/// Lets a stopped thread run, still seized.
void thread_resume(struct stopped_thread *thread);
/// Lets a stopped thread go.
void thread_release(struct stopped_thread *thread);

/// A word of a stopped thread's memory.
bool thread_peek(const struct stopped_thread *thread, uint64_t address, uint64_t *word);
/// Whether a stopped thread stayed in the wait in which it was last seen.
bool thread_slept_until_stop(const struct stopped_thread *thread);
/// Whether a signal waits that the stopped thread has not blocked.
bool thread_has_signal_to_take(int32_t tid);
