/// The agent's part of --access: a tally for each block, from when the program has loaded the library that
/// counts. The callers are inside their guards.
#pragma once

#include "agent/core/thread.h"

void access_block_allocated(const void *block, size_t size);
/// Before the record of its release.
void access_block_freed(struct thread *self, const void *block, bool is_resized);
/// Tells of the blocks that are left.
void access_finish(struct thread *self);
/// For the only thread of a forked child.
void access_after_fork(void);
