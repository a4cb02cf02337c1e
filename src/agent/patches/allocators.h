/// Patches the allocators that are linked into the program or its libraries, and the functions that the user
/// wraps.
#pragma once

#include "agent/core/objects.h"
#include "agent/core/thread.h"

/// Once per program, inside the first thread's guard. True if the program's own allocator is recorded
/// from now on, or the profile tells why it is not.
bool patched_allocators_start(struct thread *self);

/// Call it before the constructors of each library, which is `object`. If that was opened after the start, it
/// patches all that were opened along with it. None of their constructors has run then, so no thread can be
/// in their code, and the loader holds its lock. With NULL for `self`, it leaves them alone for good.
void patched_allocators_add_libraries(struct thread *self, const struct link_map *object);

/// Whether any function that allocates has been patched in this process.
bool patched_allocators_exist(void);
