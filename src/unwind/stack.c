/// Walks a thread's call stack, and reuses the frames that have not changed since the last walk.
#include "unwind/stack.h"

#include "unwind/general.h"
#include "unwind/host.h"

#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define COLD __attribute__((cold, noinline))
#define INLINE inline __attribute__((always_inline))

enum {
	MAX_STACK_SWITCHES = 16,
	SPARE_FRAMES = 2 /* the base, and a truncation mark */
};

#define BASE_HASH UINT64_C(0x6a09e667f3bcc908)

static size_t mapping_size(uint32_t capacity)
{
	return capacity * (sizeof(struct stack_step) + sizeof(struct stack_frame) +
			   STACK_CHECKS_PER_FRAME * sizeof(struct stack_check));
}

void stack_reset(struct stack *stack)
{
	if (!stack->capacity) {
		stack->capacity = STACK_INLINE_DEPTH;
		stack->steps = stack->room.steps;
		stack->frames = stack->room.frames;
		stack->checks = stack->room.checks;
	}
	stack->step_count = stack->capacity - SPARE_FRAMES;
	if (stack->depth_limit && stack->depth_limit <= stack->step_count)
		stack->step_count = stack->depth_limit - (stack->depth_limit > 1);
	stack->window = (struct window){ 0 };
	stack_set_seed(stack, stack->seed);
}

void stack_set_seed(struct stack *stack, uint64_t seed)
{
	stack->seed = seed;
	stack->frames[0] = (struct stack_frame){ .hash = BASE_HASH ^ seed };
	stack->depth = stack->unchanged_depth = 0;
}

static bool is_limited(const struct stack *stack)
{
	return stack->depth_limit && stack->depth_limit <= stack->step_count + 1;
}

/// Makes more room, at the price of forgetting the stack. False at the limit.
static COLD bool grow(struct stack *stack)
{
	uint32_t capacity = stack->capacity * 8 < STACK_MAX_DEPTH ? stack->capacity * 8 : STACK_MAX_DEPTH;
	struct stack_step *steps =
		capacity > stack->capacity ? unwind_host_map(mapping_size(capacity)) : NULL;
	if (!steps)
		return false;
	if (stack->capacity > STACK_INLINE_DEPTH)
		unwind_host_unmap(stack->steps, mapping_size(stack->capacity));
	stack->capacity = capacity;
	stack->steps = steps;
	stack->frames = (struct stack_frame *)(steps + capacity);
	stack->checks = (struct stack_check *)(stack->frames + capacity);
	stack_reset(stack);
	return true;
}

static INLINE uint16_t *finder_slot(struct stack *stack, uintptr_t sp)
{
	return &stack->finder[sp / 16 % STACK_FINDER_SLOTS];
}

/// Adds a frame that no later walk can meet.
static void push_loose(struct stack *stack, uintptr_t pc, uintptr_t sp)
{
	struct stack_frame *caller = &stack->frames[stack->depth++];
	caller[1] = (struct stack_frame){
		.pc = pc, .sp = sp, .hash = stack_hash_step(caller->hash, pc), .check_count = UINT32_MAX
	};
}

static void start_over(struct stack *stack, bool truncated)
{
	stack->depth = stack->unchanged_depth = 0;
	if (truncated)
		push_loose(stack, STACK_TRUNCATED, 0);
}

/// Makes the stack out of the first steps, as many of `count` as the limit allows.
static __attribute__((noinline)) uint64_t finish_loosely(struct stack *stack, uint32_t count, bool truncated)
{
	start_over(stack, truncated);
	for (count = stack->depth_limit == 1 ? 0 : count; count--;)
		push_loose(stack, stack->steps[count].pc, stack->steps[count].sp);
	return stack->frames[stack->depth].hash;
}

/// Fills the steps from the frame at `sp` outwards. GENERAL_STEPPED means that they ran out.
static __attribute__((noinline)) enum general_result step_generally(struct stack *stack, uintptr_t sp,
								    uint32_t *count)
{
	struct general_frame frame = { 0 }, caller;
	frame.pc = registers_capture(frame.registers) + 1;
	enum general_result result = GENERAL_STEPPED;
	unsigned switches = 0;
	for (*count = 0; result == GENERAL_STEPPED && *count < stack->step_count; frame = caller) {
		result = general_step(&frame, &stack->window, &caller);
		if (*count || frame.registers[REGISTER_SP] >= sp)
			stack->steps[(*count)++] =
				(struct stack_step){ frame.pc, frame.registers[REGISTER_SP] };
		switches += caller.registers[REGISTER_SP] <= frame.registers[REGISTER_SP];
		if (switches > MAX_STACK_SWITCHES)
			return GENERAL_LOST;
	}
	return result;
}

static COLD uint64_t walk_generally(struct stack *stack, uintptr_t sp)
{
	uint32_t count;
	enum general_result result;
	while ((result = step_generally(stack, sp, &count)) == GENERAL_STEPPED && !is_limited(stack) &&
	       grow(stack))
		continue;
	return finish_loosely(stack, count, result != GENERAL_ROOT);
}

/// Puts the steps below `end`, outermost first, on top of `frames[depth]`, which is their caller.
static INLINE uint64_t push_steps(struct stack *stack, uint32_t depth, const struct stack_step *end)
{
	struct stack_frame *frame = &stack->frames[depth];
	struct stack_check *const checks = stack->checks, *check = checks + frame->check_count;
	uintptr_t caller_pc = frame->pc, caller_sp = frame->sp, caller_fp = frame->fp;
	uint64_t hash = frame->hash;
	bool needs_fp = frame->needs_fp;
	stack->unchanged_depth = depth < stack->unchanged_depth ? depth : stack->unchanged_depth;

	for (const struct stack_step *first = stack->steps, *step = end; step-- != first;) {
		const union rule rule = step->rule;
		const uintptr_t *fp_word = (const uintptr_t *)rule_slot_address(caller_sp, rule.fp_offset);
		const uintptr_t *return_word =
			(const uintptr_t *)rule_slot_address(caller_sp, rule.return_offset);
		bool saves_fp = rule.fp_offset != rule.return_offset;
		// Checks run from the last to the first, and each one makes the next safe to read.
		*check++ = (struct stack_check){ return_word, return_address_stored(return_word, caller_pc) };
		*check = (struct stack_check){ fp_word, caller_fp };
		if (unlikely(rule.kind == RULE_REALIGNED)) {
			check->word = (const uintptr_t *)step->fp;
			check += needs_fp;
			*check++ = (struct stack_check){ (const uintptr_t *)(step->fp + rule.cfa_offset),
							 caller_sp };
		} else {
			check += needs_fp & saves_fp;
		}
		needs_fp = (rule.kind != RULE_SP) | (needs_fp & !saves_fp);
		caller_pc = step->pc, caller_sp = step->sp, caller_fp = step->fp;
		hash = stack_hash_step(hash, caller_pc);
		*++frame = (struct stack_frame){
			caller_pc, caller_sp, caller_fp, hash, (uint32_t)(check - checks), needs_fp
		};
		*finder_slot(stack, caller_sp) = (uint16_t)++depth;
	}
	stack->depth = depth;
	return hash;
}

/// Makes the stack out of the steps alone, with `*last` outermost.
static __attribute__((noinline)) uint64_t finish_at(struct stack *stack, const struct stack_step *last,
						    bool truncated)
{
	start_over(stack, truncated);
	push_loose(stack, last->pc + (last->rule.kind == RULE_ENTRY), last->sp);
	struct stack_frame *root = &stack->frames[stack->depth];
	root->fp = last->fp;
	root->needs_fp = truncated;
	root->check_count = 0;
	if (last->rule.kind != RULE_ENTRY)
		return push_steps(stack, stack->depth, last);

	// The word on the stack is the address itself, and the check must say so.
	root->pc--;
	uint64_t hash = push_steps(stack, stack->depth, last);
	root->pc++;
	return hash;
}

/// A later walk that met these frames would end with more or fewer than the limit, so none may find them.
static __attribute__((noinline)) uint64_t finish_at_limit(struct stack *stack, const struct stack_step *last)
{
	if (last == stack->steps)
		return finish_loosely(stack, 1, true);
	uint64_t hash = finish_at(stack, last, true);
	for (const struct stack_step *step = stack->steps; step <= last; step++)
		*finder_slot(stack, step->sp) = 0;
	return hash;
}

/// The words from which one frame's caller is read.
struct frame_words {
	uintptr_t cfa;
	const uintptr_t *fp_word; ///< NULL if the walk cannot go on.
};

/// Takes every step that is not the usual one: by a rare rule, or beyond the window.
static __attribute__((noinline)) struct frame_words step_carefully(struct stack *stack,
								   const struct stack_step *step)
{
	const struct frame_words lost = { 0 };
	const union rule rule = step->rule;
	struct window *window = &stack->window;
	uintptr_t cfa = (rule.kind == RULE_SP ? step->sp : step->fp) + rule.cfa_offset;
	uintptr_t lowest = rule_slot_address(cfa, rule.fp_offset), fp_address = lowest;
	if (rule.kind == RULE_GUESS && !frame_pointer_plausible(step->fp, step->sp))
		return lost;
	if (rule.kind == RULE_REALIGNED) {
		if (!window_cover(window, cfa, step->fp + sizeof cfa, false))
			return lost;
		cfa = *(const uintptr_t *)cfa;
		lowest = rule_slot_address(cfa, rule.return_offset);
		fp_address = step->fp;
	}
	if (cfa == step->sp || !window_cover(window, lowest, cfa, rule.kind == RULE_GUESS))
		return lost;
	return (struct frame_words){ cfa, (const uintptr_t *)fp_address };
}

/// How many checks are left when one fails; 0 if all hold.
static INLINE uint32_t first_failure(const struct stack_check *checks, uint32_t count)
{
	const struct stack_check *check = checks + count;
	while (check != checks && *check[-1].word == check[-1].value)
		check--;
	return (uint32_t)(check - checks);
}

uint64_t stack_walk(struct stack *stack, uintptr_t pc, uintptr_t sp, uintptr_t fp)
{
	const struct rule_table *rules = atomic_load_explicit(&rules_current, memory_order_acquire);
	const struct stack_frame *frames = stack->frames;
	struct stack_step *step = stack->steps, *const last_step = step + stack->step_count - 1;
	// Frames that rest on this many checks or more are known to be stale.
	uint32_t stale_count = UINT32_MAX;
	unsigned switches = 0;

	for (pc = return_address_clean(pc);; step++) {
		uint32_t depth = *finder_slot(stack, sp);
		const struct stack_frame *old = &frames[depth];
		if (old->pc == pc && old->sp == sp && depth <= stack->depth &&
		    old->check_count < stale_count && (old->fp == fp || !old->needs_fp) &&
		    step + depth <= last_step) {
			stale_count = first_failure(stack->checks, old->check_count);
			if (!stale_count)
				return push_steps(stack, depth, step);
		}

		union rule rule = rules_find(rules, pc);
		if (!FRAME_RECORD_IS_ON_TOP && step != stack->steps &&
		    unlikely(step[-1].rule.kind == RULE_GUESS))
			rule = rule_after_guess(rule);
		*step = (struct stack_step){ pc, sp, fp, rule };
		if (unlikely(step == last_step)) {
			if (is_limited(stack))
				return finish_at_limit(stack, step);
			struct stack_step first = stack->steps[0];
			return grow(stack) ? stack_walk(stack, first.pc, first.sp, first.fp)
					   : finish_at(stack, step, true);
		}

		uintptr_t cfa = (rule.kind == RULE_SP ? sp : fp) + rule.cfa_offset;
		const uintptr_t *fp_word = (const uintptr_t *)rule_slot_address(cfa, rule.fp_offset);
		if (unlikely(rule.kind > RULE_FP || (intptr_t)fp_word < (intptr_t)sp ||
			     sp < stack->window.start || cfa > stack->window.end)) {
			if (rule.kind == RULE_GENERAL)
				return walk_generally(stack, stack->steps[0].sp);
			if (rule.kind >= RULE_ROOT)
				return finish_at(stack, step, false);
			struct frame_words words = step_carefully(stack, step);
			if (!words.fp_word || (words.cfa < sp && ++switches > MAX_STACK_SWITCHES))
				return finish_at(stack, step, true);
			cfa = words.cfa;
			fp_word = words.fp_word;
		}

		uintptr_t saved_fp = *fp_word;
		fp = rule.fp_offset != rule.return_offset ? saved_fp : fp;
		pc = return_address_clean(*(const uintptr_t *)rule_slot_address(cfa, rule.return_offset));
		sp = cfa;
		if (unlikely(pc < WINDOW_PAGE_BYTES))
			return finish_at(stack, step, pc || rule.kind == RULE_GUESS);
	}
}
