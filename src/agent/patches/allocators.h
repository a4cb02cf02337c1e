/// Patches the allocators that are linked into the program, and the functions that the user wraps.
#pragma once

#include "agent/core/thread.h"

/// Once per program, inside the first thread's guard. True if the program's own allocator is recorded
/// from now on, or the profile tells why it is not.
bool patched_allocators_start(struct thread *self);

/// Patches the wrapped functions of the library that holds `address`, if it was opened after the start.
void patched_allocators_add_library(struct thread *self, uintptr_t address);
