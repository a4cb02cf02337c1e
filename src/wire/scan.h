/// The record by which an agent asks the collector for a scan of its memory, with the roots of its threads,
/// and the answers.
#pragma once

#include <stdint.h>

enum {
	SCAN_REGISTER_WORDS = 96,
	SCAN_MAX_THREADS = 1 << 15,
};

/// The roots that only the thread itself can find.
struct scan_thread {
	int32_t tid;
	_Atomic uint32_t is_stopped; ///< If not, all that follows is unknown.
	char name[16];
	uint64_t handle; ///< Its pthread_t.
	uint64_t pc; ///< 0 if unknown.
	uint64_t stack_pointer; ///< Nothing below it is in use.
	uint64_t locals_start, locals_end; ///< Its static thread-local storage.
	uint64_t
		descriptor_end; ///< If its variables lie above its descriptor, where they start; otherwise 0.
	uint64_t registers[SCAN_REGISTER_WORDS];
};

/// The stack that a thread has installed with sigaltstack(). Only the kernel may still know its address.
struct signal_stack {
	_Atomic int32_t tid; ///< 0 marks a free entry.
	uint64_t start;
};

enum scan_flag {
	SCAN_AT_END = 1 << 0,
	SCAN_THREADS_UNKNOWN = 1 << 1, ///< The list may lack some.
	SCAN_INSIDE_ALLOCATOR = 1 << 2, ///< A thread had to be stopped there.
	SCAN_OTHER_ALLOCATOR = 1 << 3, ///< `malloc` is not glibc's.
	SCAN_STOP_OTHERS = 1 << 4, ///< Not the scan yet, but a request to stop all threads but the caller.
	SCAN_OTHERS_RUN = 1 << 5, ///< They could not be stopped, so this scan is skipped.
	SCAN_PATCHED_ALLOCATOR = 1 << 6, ///< The program or a library has an allocator of its own.
	/// The program has done its work, and is about to run its destructors or shut its interpreter down.
	SCAN_BEFORE_TEARDOWN = 1 << 7,
	/// No request, and it gets no answer. It tells the collector what it needs to stop the process
	/// unasked.
	SCAN_DESCRIBES = 1 << 8,
	SCAN_LISTENS = 1 << 9, ///< The agent keeps its handler of STOP_SIGNAL installed at all times.
	SCAN_IS_PYTHON = 1 << 10, ///< The program is Python's interpreter, which leaks as it shuts down.
};

/// The collector stores the record's ticket plus one of these in the ring's `answered`.
enum scan_answer {
	SCAN_DONE,
	SCAN_NOT_DUE, ///< This and the rest answer only SCAN_STOP_OTHERS.
	SCAN_CANNOT_TRACE,
	SCAN_STOP_WOULD_BE_NOTICED,
	SCAN_ANSWER_COUNT,
};

enum {
	/// The first word of a thread's state in the agent is above this while the thread is inside a hook.
	SCAN_GUARD_LIMIT = 1 << 16
};

/// RECORD_SCAN. The caller waits for the answer. After SCAN_STOP_OTHERS, if a scan is due, it sends the
/// record again without that flag, so that the collector has all that the stopped threads wrote.
struct scan_record {
	uint64_t threads; ///< The address of `thread_count` of them. The caller is the first.
	uint32_t thread_count;
	uint32_t ticket;
	uint32_t flags;
	int32_t tid; ///< The caller's, as the collector sees it; 0 if unknown.
	int32_t own_tid; ///< The caller's, in its own PID namespace.
	/// The caller's thread pointer, and the addresses of two of its thread-local words: the pointer to
	/// its state, and one that is not 0 while it waits to ask for a scan. Other threads' lie alike.
	uint64_t thread_pointer, state_pointer, awaits_turn;
	uint64_t signal_stacks, signal_stack_count; ///< The address of so many `signal_stack`s.
};
