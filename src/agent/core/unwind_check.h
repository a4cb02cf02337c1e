/// In the agent that the tests build, compares every unwound stack with libunwind's. Otherwise does
/// nothing.
#pragma once

#include "agent/core/thread.h"

#ifdef HEAPTALLY_UNWIND_CHECK
void unwind_check_stack(const struct stack *stack);
/// For a slot that was found without a walk.
void unwind_check_slot(struct thread *self, uint32_t kind, struct caller caller, uint32_t slot);
#else
#define unwind_check_stack(stack) ((void)0)
#define unwind_check_slot(self, kind, caller, slot) ((void)0)
#endif
