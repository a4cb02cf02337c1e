/// Charges what a library's own threads allocate to the line of the script that is waiting for that library.
///
/// A script's thread leaves a copy of its frames here for as long as it waits. While exactly one thread does,
/// a thread without script frames of its own puts that copy before its stack.
#pragma once

#include "agent/core/nolibc.h"

#include <stdatomic.h>

enum {
	WAITING_MAX_FRAMES = 255
};

struct waiting_stack {
	/// Of the script frames. It is 0 while the rest changes, so a reader that sees the same before and
	/// after has read them whole.
	_Atomic uint64_t hash;
	_Atomic uint32_t count;
	_Atomic uint64_t words[WAITING_MAX_FRAMES]; ///< Outermost first.
};

/// A bit for each thread that waits.
extern HIDDEN _Atomic uint64_t waiting_threads;

/// Gives the calling thread a place, which may still hold an earlier stack. NULL if all are taken.
struct waiting_stack *waiting_claim(void);
/// The thread has filled its place in.
void waiting_begin(void);
/// Does nothing unless the calling thread has a place.
void waiting_end(void);
/// The place of the calling thread, or NULL.
const struct waiting_stack *waiting_own(void);
/// The stack of the one thread that waits; NULL if there are none or several.
const struct waiting_stack *waiting_only(void);
void waiting_after_fork(void);
