/// The call stacks of a process that is stopped under ptrace.
#pragma once

#include "wire/trace.h"

/// What is known of one process's code. Make a new one after an exec.
struct remote_stacks;

/// `observer` must outlive the result. It is told of each module that a stack passes through.
struct remote_stacks *remote_stacks_new(int32_t pid, const struct trace_observer *observer);
void remote_stacks_free(struct remote_stacks *stacks);

/// Code may have been mapped or unmapped.
void remote_stacks_invalidate(struct remote_stacks *stacks);
/// The stack of a thread, outermost first, in the words of a RECORD_SITE. Valid until the next call.
const uint64_t *remote_stacks_walk(struct remote_stacks *stacks, int32_t tid, size_t *depth);
