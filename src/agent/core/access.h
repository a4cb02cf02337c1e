/// The agent's part of --access: keeps a counter of reads and writes for each heap block, once the program
/// has loaded libheaptally-access. Callers are inside their thread's recursion guard (thread.h).
#pragma once

#include "agent/core/thread.h"

void access_block_allocated(const void *block, size_t size);
/// Before the record of its release.
void access_block_freed(struct thread *self, const void *block, bool is_resized);
/// Reports the blocks that are left.
void access_finish(struct thread *self);
/// For the only thread of a forked child.
void access_after_fork(void);
