/// Predicts the running call stack from the previous one, to save unwinding it.
#include "agent/core/stack_predictor.h"

#include <string.h>

enum {
	HEADER_WORDS = sizeof(struct prediction) / sizeof(uint64_t),
	MAX_PREDICTION_WORDS = 256
};

void predictor_reset(struct stack_predictor *predictor)
{
	if (!predictor->used_words)
		return;
	memset(predictor->guesses, 0, sizeof predictor->guesses);
	memset(predictor->by_slot, 0, sizeof predictor->by_slot);
	predictor->used_words = 0;
}

/// Returns its place, or 0 for a stack that is too deep, or spread too wide.
static uint16_t add_prediction(struct stack_predictor *predictor, const struct stack *stack, uint32_t kind,
			       uint32_t slot)
{
	const struct stack_frame *leaf = &stack->frames[stack->depth];
	uint32_t count = leaf->check_count;
	if (!count || count > MAX_PREDICTION_WORDS || (leaf->needs_fp && !leaf->fp))
		return 0;
	if (predictor->used_words + 2 * HEADER_WORDS + count + 1 > PREDICTOR_ARENA_WORDS)
		predictor_reset(predictor);

	uint32_t place = HEADER_WORDS + predictor->used_words;
	struct prediction *prediction = (struct prediction *)&predictor->arena[place];
	uint64_t misfit = 0;
	for (uint32_t i = 0; i < count; i++) {
		struct stack_check check = stack->checks[count - 1 - i];
		uint64_t distance = (uintptr_t)check.word - leaf->sp;
		misfit |= stack_word_shortened(check.value) >> 48 | distance >> 19 |
			  distance % sizeof(uintptr_t);
		prediction->words[i] = check.value << 16 | distance / sizeof(uintptr_t);
	}
	if (misfit)
		return 0;
	prediction->words[count] = prediction->words[count - 1]; // They are checked in pairs.
	*prediction = (struct prediction){ leaf->pc, leaf->sp,       leaf->needs_fp ? leaf->fp : 0,
					   kind,     (uint16_t)slot, (uint16_t)count };
	predictor->used_words += HEADER_WORDS + count + 1;
	return (uint16_t)place;
}

void predictor_learn(struct stack_predictor *predictor, const struct stack *stack, uint32_t kind,
		     uint32_t slot)
{
	if (!predictor->by_slot[slot])
		predictor->by_slot[slot] = add_prediction(predictor, stack, kind, slot);
	const struct stack_frame *leaf = &stack->frames[stack->depth];
	*predictor_entry(predictor, leaf->pc, leaf->sp) = predictor->by_slot[slot];
}
