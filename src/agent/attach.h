/// The agent in a process that was already running. It is loaded once and stays; each `attach` starts a
/// new recording, and between them the hooks pass calls on.
#pragma once

#include "agent/core/thread.h"
#include "wire/attach.h"

/// In place of the hooks' own starts, for each recording, inside the first thread's guard.
void attach_start_hooks(struct thread *self);
/// The function that an exported hook of this name has displaced, or NULL.
void *attach_displaced(const char *name);
/// Whether the command is waiting for its call to end, and will write the patches afterwards.
bool attach_is_under_way(void);
/// Leaves a patch for the command to write.
void attach_defer_jump(struct attach_jump jump);
bool attach_has_jumps(void);
