/// What the rest of the agent asks of the hooks.
#pragma once

#include "agent/thread.h"

/// Once per program, inside the first thread's guard: these set up the hooks that are not exported.
void malloc_hooks_start(struct thread *self);
void allocator_hooks_start(void);
void lifetime_hooks_start(void);
void new_hooks_start(struct thread *self);

/// In a forked child: the number under which its parent announced the fork, or 0.
uint32_t lifetime_take_fork_number(void);
