/// Detects calls of `malloc` that bypass the agent's hooks, because a library has rewritten its imports, and
/// reports them. The caller is inside its thread's recursion guard.
#pragma once

#include "agent/core/thread.h"

/// Before the program can open a library.
void hook_bypass_start(void);
/// Looks whether somebody has rewritten the imports of `malloc`, as UCX may.
void hook_bypass_check_imports(struct thread *self);
