/// In the agent that the tests build, compares every unwound stack with libunwind's. Otherwise does
/// nothing.
#pragma once

#include "agent/core/thread.h"

#ifdef HEAPTALLY_UNWIND_CHECK
void unwind_check_stack(const struct stack *stack);
/// For a hash that was found without a walk.
void unwind_check_prediction(struct thread *self, struct caller caller, uint64_t hash);
#else
#define unwind_check_stack(stack) ((void)0)
#define unwind_check_prediction(self, caller, hash) ((void)0)
#endif
