/// Installs the hooks that are not exported, and declares those that one file of this folder takes from
/// another.
#pragma once

#include "agent/core/thread.h"

#include <spawn.h>
#include <sys/types.h>

/// Once per program, inside the first thread's guard: these set up the hooks that are not exported.
void malloc_hooks_start(struct thread *self);
void allocator_hooks_start(void);
void lifetime_hooks_start(void);
void new_hooks_start(struct thread *self);

/// The hook for _Fork(), which runs no fork handlers, and the real function.
pid_t lifetime_bare_fork(void);
extern pid_t (*lifetime_real_bare_fork)(void);

/// The hooks for pidfd_spawn() and pidfd_spawnp(), which came with glibc 2.39, and the real functions.
typedef int pidfd_spawn_function(int *pidfd, const char *path, const posix_spawn_file_actions_t *actions,
				 const posix_spawnattr_t *attributes, char *const arguments[],
				 char *const environment[]);
pidfd_spawn_function exec_pidfd_spawn, exec_pidfd_spawnp;
extern pidfd_spawn_function *exec_real_pidfd_spawn, *exec_real_pidfd_spawnp;

/// In a forked child: the number under which its parent announced the fork, or 0.
uint32_t lifetime_take_fork_number(void);
