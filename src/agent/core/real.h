/// Pointers to the real functions, such as libc's `malloc`, to which the exported hooks pass their calls.
#pragma once

#include "agent/core/objects.h"

#include <malloc.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

// clang-format off
#define REAL_FUNCTIONS(X) \
	X(malloc) X(free) X(calloc) X(realloc) X(reallocarray) X(posix_memalign) X(aligned_alloc) X(memalign) \
	X(valloc) X(pvalloc) X(execve) X(execvpe) X(fexecve) X(posix_spawn) X(posix_spawnp) X(system) X(popen) \
	X(_exit) X(wait4) X(waitpid) X(waitid) X(sysconf)
// clang-format on

struct real_functions {
#define X(name) __typeof__(name) *name;
	REAL_FUNCTIONS(X)
#undef X
	struct link_map *allocator; ///< The library that `malloc` is in.
	/// Its entry points are known not to call each other through us, so they need no guard.
	bool allocator_is_plain;
};

extern HIDDEN struct real_functions real;

/// Fills `real`, unless that has been done. Any thread may call it at any time.
void real_resolve(void);
