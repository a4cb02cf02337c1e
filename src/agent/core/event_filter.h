/// Decides which processes, threads and heap blocks are recorded, given filters, pauses and sampling, and
/// runs the per-block work of --leaks and --access. Hooks call it only if the thread's `needs_slow_path` is
/// set.
#pragma once

#include "agent/core/thread.h"

/// Whether the user's filters let this process image be recorded.
bool event_filter_includes_process(void);

/// Whether the thread's allocations go unrecorded for now, for any reason.
static INLINE bool event_filter_is_paused(const struct thread *self)
{
	return self->is_paused || atomic_load_explicit(agent.mode, memory_order_relaxed) != MODE_RECORDING;
}

/// Sets `is_paused` and `needs_slow_path` from the settings and the thread's pauses.
void event_filter_update(struct thread *self);
/// Whether to record a new block.
bool event_filter_accepts_alloc(struct thread *self, const void *block, size_t size);
/// Whether to record a block's release. Sends the stack first if the log wants it.
bool event_filter_accepts_free(struct thread *self, enum record_type type, const void *block);
