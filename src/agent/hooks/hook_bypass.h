/// Detects calls of `malloc` that bypass the agent's hooks, because a library that is opened later defines
/// it or rewrites its imports, and reports them. The caller is inside its thread's recursion guard.
#pragma once

#include "agent/core/objects.h"
#include "agent/core/thread.h"

/// Before the program can open a library.
void hook_bypass_start(void);
/// For each library, once it has been relocated.
void hook_bypass_check_library(struct thread *self, struct link_map *object);
/// Looks whether somebody has rewritten the imports of `malloc`, as UCX may.
void hook_bypass_check_imports(struct thread *self);
