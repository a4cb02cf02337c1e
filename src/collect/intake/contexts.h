/// The named scopes that a program declares, as rows of the profile.
#pragma once

#include "collect/intake/intake.h"

enum {
	MAX_CONTEXTS = 1 << 16
};

/// `names` is the whole path that the thread, or its process, is now inside: `bytes` of names, each ended
/// by a NUL.
void contexts_change(struct intake *intake, struct reader *reader, const struct context_record *record,
		     size_t bytes);
/// For a ring that a new thread has taken over.
void contexts_start_thread(struct reader *reader);
