/// What attaching needs to know of the processor. Each has its own file in arch/.
#pragma once

#include "launch/attach/remote.h"
#include "stop/thread.h"

#include <sys/user.h>

/// The type of the relocation that gives a variable's distance from the thread pointer.
extern const uint32_t arch_thread_offset_relocation;
/// Where the process has the instructions that end a signal handler, or 0.
uint64_t arch_find_signal_return(int memory, const struct proc_areas *areas,
				 const struct remote_library *libc);

/// Where a stopped thread is.
struct position {
	uint64_t pc, sp, thread_pointer;
	int64_t system_call; ///< Negative if it is in none.
	uint64_t second_argument;
	bool was_waiting; ///< The stop has cut that call short, and it will be made again.
};

/// All that is needed to let a stopped thread go on as if nothing had happened.
struct registers {
	struct user_regs_struct general;
	struct position position;
	struct system_call seen; ///< The one in which it waited just before its stop.
	struct buffer extended; ///< Empty until registers_read_extended().
};

/// These act on a thread that ptrace has stopped, and are false if it has gone.
bool registers_read(int32_t tid, struct registers *out);
bool registers_read_extended(int32_t tid, struct registers *registers);
bool registers_write(int32_t tid, const struct registers *registers);

/// The same state for a thread that is not stopped where the kernel restarts calls. It shares `extended`.
struct registers registers_settled(const struct registers *registers);
/// Whether a signal waits that should cut the thread's call short, though the kernel no longer knows of that
/// call.
bool registers_must_enter_call(int32_t tid, const struct registers *registers);

/// Whether the thread seems to be in a signal's handler, which may have interrupted anything.
bool registers_are_in_handler(int32_t tid, int memory, const struct registers *registers,
			      uint64_t signal_return);

/// Writes a signal frame that holds `saved` and `signal_mask` below `stack_top`, and sets the thread up to
/// call `function` and return through that frame. So it finds its way back even if the tracer dies.
/// Gives the stack pointer with which it will ask the kernel to return, or 0.
uint64_t registers_prepare_call(int32_t tid, int memory, const struct registers *saved, uint64_t signal_mask,
				uint64_t stack_top, uint64_t signal_return, uint64_t function,
				const uint64_t arguments[2]);
