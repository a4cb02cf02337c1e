/// The agent in a process that was already running. It is loaded once and stays; each `attach` starts a
/// new recording, and between them the hooks pass calls on.
#pragma once

#include "agent/core/thread.h"
#include "wire/attach.h"

/// In place of the hooks' own starts, for each recording, inside the first thread's guard.
void attach_start_hooks(struct thread *self);
