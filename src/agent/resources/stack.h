/// The tracker `stack`: how deep each thread's stack gets, and which frames fill it.
#pragma once

#include "agent/core/thread.h"

/// `self->stack` is the running one, and has not been seen before. The caller is inside the guard.
void stack_tracker_consider(struct thread *self);
