/// Tracks the named contexts and the pauses of <heaptally.h> that each thread, and the process, is inside.
#pragma once

#include "wire/record.h"

#include <stdbool.h>

struct context_path {
	uint32_t bytes;
	uint32_t excess_depth; ///< How many more were entered than `names` has room for.
	char names[CONTEXT_PATH_MAX_BYTES]; ///< Outermost first, each ended by a NUL.
};

struct scopes {
	uint64_t recording; ///< Tells one recording of a process from the next.
	uint32_t pause_depth;
	struct context_path contexts;
};

struct thread;

/// For a thread's new state, once its RECORD_THREAD is written. After a fork, it goes on in the scopes of
/// `previous`, which may be NULL or `self`.
void scopes_start_thread(struct thread *self, const struct thread *previous);
/// For an image's first thread: a forked child goes on in its parent's process contexts.
void scopes_start_image(struct thread *self);

/// Enters a context, or leaves the innermost if `name` is NULL. The caller is inside its guard.
void scopes_change(struct thread *self, bool whole_process, const char *name);
