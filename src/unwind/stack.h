/// A thread's call stack, kept from one walk to the next.
///
/// Consecutive stacks share most of their frames. A walk stops where it meets the previous stack,
/// once it has checked that every word from which the older frames were derived is unchanged.
#pragma once

#include "unwind/rules.h"
#include "unwind/window.h"

enum {
	STACK_MAX_DEPTH = 65000,
	STACK_INLINE_DEPTH = 128,
	STACK_CHECKS_PER_FRAME = 3,
	STACK_FINDER_SLOTS = 1024,
	/// The `pc` of the outermost frame of a stack that could not be followed to its root.
	STACK_TRUNCATED = 1,
};

struct stack_frame {
	/// One more than an address in the instruction that the frame is at: normally a return address.
	uintptr_t pc;
	uintptr_t sp, fp;
	uint64_t hash; ///< Of this frame's `pc` and those of its callers.
	uint32_t check_count; ///< How many of the stack's checks vouch for this frame's callers.
	bool needs_fp; ///< Whether they depend on `fp`.
};

struct stack_check {
	const uintptr_t *word;
	uintptr_t value;
};

/// A frame that has been walked but is not yet part of the stack.
struct stack_step {
	uintptr_t pc, sp, fp;
	union rule rule;
};

/// Used by one thread, and never moved.
struct stack {
	/// `frames[1]` is the outermost and `frames[depth]` the innermost.
	struct stack_frame *frames;
	uint32_t depth;
	/// Walks lower this to the depth up to which they changed nothing. The reader raises it.
	uint32_t unchanged_depth;
	uint32_t capacity;
	uint32_t step_count; ///< How many steps a walk may take.
	/// One more than the innermost frames to keep; 0 for all. It takes effect with stack_reset().
	uint32_t depth_limit;
	uint64_t seed;
	struct stack_check *checks;
	struct stack_step *steps;
	/// The frame that was last seen at a stack address.
	uint16_t finder[STACK_FINDER_SLOTS];
	struct window window;
	struct {
		struct stack_step steps[STACK_INLINE_DEPTH];
		struct stack_frame frames[STACK_INLINE_DEPTH];
		struct stack_check checks[STACK_INLINE_DEPTH * STACK_CHECKS_PER_FRAME];
	} room;
};

/// Prepares a zeroed stack. On a used one, forgets everything, as is needed once code has been unloaded.
void stack_reset(struct stack *stack);
/// Makes `seed` part of every hash from now on.
void stack_set_seed(struct stack *stack, uint64_t seed);

/// Makes the stack that of the running thread, with the given frame innermost. Returns its hash.
uint64_t stack_walk(struct stack *stack, uintptr_t pc, uintptr_t sp, uintptr_t fp);

static inline uint64_t stack_hash_step(uint64_t caller_hash, uintptr_t pc)
{
	__uint128_t product = (__uint128_t)(caller_hash ^ pc) * 0x9e3779b97f4a7c15u;
	return (uint64_t)product ^ (uint64_t)(product >> 64);
}
