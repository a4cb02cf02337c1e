/// What is left out of a recording: processes, paused threads and blocks that are not sampled.
///
/// The hooks test one flag, `is_choosy`, and come here only if it is set.
#pragma once

#include "agent/thread.h"

/// Whether the user's filters let this process image be recorded.
bool choice_includes_process(void);

/// Whether the thread's allocations go unrecorded for now, for any reason.
static INLINE bool choice_is_paused(const struct thread *self)
{
	return self->is_paused || atomic_load_explicit(agent.mode, memory_order_relaxed) != MODE_RECORDING;
}

/// Sets `is_paused` and `is_choosy` from the settings and the thread's pauses.
void choice_update(struct thread *self);
/// Whether to record a new block.
bool choice_takes(struct thread *self, const void *block, size_t size);
/// Whether to record a block's release. Sends the stack first if the log wants it.
bool choice_releases(struct thread *self, enum record_type type, const void *block);
