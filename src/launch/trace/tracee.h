/// The ptrace tracer's state for each thread and process, and the decoding of their system calls.
#pragma once

#include "base/array.h"
#include "launch/trace/stacks.h"

struct traced_process {
	int32_t pid;
	uint32_t space; ///< Equal for processes that share their memory.
	uint32_t thread_count;
	uint32_t running_count; ///< Of the threads that have not begun to exit.
	uint32_t reported_gaps; ///< A bit for each `enum trace_gap`.
	bool has_program; ///< False for the root until its first exec, while it is still a copy of us.
	uint64_t program_break; ///< 0 until it is known.
	struct remote_stacks *stacks;
	const struct trace_observer *observer;
};

struct tracee {
	int32_t tid;
	/// NULL for a new thread that has stopped before its creator was heard from.
	struct traced_process *process;
	int early_status; ///< Of that stop.
	uint64_t call, arguments[6]; ///< The system call that it is in.
	bool is_foreign; ///< That call is of another processor's kind, so its number means nothing.
	bool is_changing_pages; ///< It is running a call that releases pages, or changes who shares them.
	bool is_waiting; ///< It stands before such a call until the tree has been measured.
	bool is_exiting;
};

enum call_effect {
	CALL_HARMLESS,
	CALL_SHARES, ///< Makes a process.
	CALL_RELEASES,
};

/// The thread is about to make its `call`.
enum call_effect call_effect(const struct tracee *tracee);
/// The most that a call which releases pages can release; UINT64_MAX if its arguments do not tell.
uint64_t call_release_bytes(const struct tracee *tracee);
/// These tell the observer what the call does to the mappings, just before it runs and after it has
/// succeeded.
void call_begin(const struct tracee *tracee);
void call_end(const struct tracee *tracee, uint64_t result);
/// The CLONE_ flags of the call that has just made a thread or a process. `event` is its PTRACE_EVENT_.
uint64_t call_clone_flags(const struct tracee *tracee, int event, int32_t child);

void traced_process_report(const struct traced_process *process, struct trace_event event);
/// Each is reported once for a program.
void traced_process_gap(struct traced_process *process, enum trace_gap gap);
