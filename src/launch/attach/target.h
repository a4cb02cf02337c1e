/// Examines a running process before `attach`: whether that can work, and where libc's functions are.
/// Nothing here stops the process or changes it.
#pragma once

#include "base/error.h"
#include "launch/attach/remote.h"
#include "launch/attach/transfer.h"
#include "wire/attach.h"

struct target_request {
	int32_t pid;
	const char *agent_path;
	const struct address *collector;
	bool despite_seccomp, despite_transfer;
};

struct target {
	struct target_request request;
	int memory;
	struct proc_areas areas;
	uint64_t dlopen, dlopen_flags;
	uint64_t signal_return; ///< libc's code for the end of a signal handler.
	int64_t errno_offset; ///< From the thread pointer.
	uint64_t program_inode; ///< If the program has its own malloc, otherwise 0.
	/// The agent's function, once an attach has loaded it; otherwise 0.
	uint64_t attach_function;
	bool finishes_calls; ///< The agent has been called, and so listens for STOP_SIGNAL.
	int64_t state_offset; ///< As the agent gave it in its `struct attach_call`.
	struct transfer_watch transfers;
};

/// Refuses, with the reason, whatever can be known not to work. What `request` points to must outlive it.
MUST_USE struct error *target_open(const struct target_request *request, struct target **out);
/// Reads the mappings again, and looks for the agent among them.
MUST_USE struct error *target_refresh(struct target *target);
void target_free(struct target *target);
DEFINE_DROP(target)
