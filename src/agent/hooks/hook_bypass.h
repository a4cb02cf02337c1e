/// Notices ways by which calls of `malloc` come to pass the agent after it has started. The caller is inside
/// its thread's guard.
#pragma once

#include "agent/core/objects.h"
#include "agent/core/thread.h"

/// Before the program can open a library.
void hook_bypass_start(void);
/// For each library, once it has been relocated.
void hook_bypass_check_library(struct thread *self, struct link_map *object);
/// Looks whether somebody has rewritten the imports of `malloc`, as UCX may.
void hook_bypass_check_imports(struct thread *self);
