/// What the rest of the agent asks of the hooks.
#pragma once

#include "agent/thread.h"

#include <sys/types.h>

/// Once per program, inside the first thread's guard: these set up the hooks that are not exported.
void malloc_hooks_start(struct thread *self);
void allocator_hooks_start(void);
void lifetime_hooks_start(void);
void new_hooks_start(struct thread *self);

/// The hook for _Fork(), which runs no fork handlers, and the real function.
pid_t lifetime_bare_fork(void);
extern pid_t (*lifetime_real_bare_fork)(void);

/// In a forked child: the number under which its parent announced the fork, or 0.
uint32_t lifetime_take_fork_number(void);
