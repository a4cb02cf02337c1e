/// Makes the predictions by which the running call stack is recognised without unwinding.
#include "agent/core/stack_predictor.h"

#include <string.h>

enum {
	HEADER_WORDS = sizeof(struct prediction) / sizeof(uint64_t),
	MAX_PREDICTION_WORDS = 256,
	FIRST_BACKOFF_CALLS = 1 << 9,
	BACKOFF_CALLS = 1 << 14,
};

void predictor_reset(struct stack_predictor *predictor)
{
	predictor->missed = NULL;
	if (!predictor->used_words)
		return;
	memset(predictor->guesses, 0, sizeof predictor->guesses);
	predictor->used_words = 0;
}

/// Returns its place, or 0 for a stack that is too deep, or spread too wide.
static uint16_t add_prediction(struct stack_predictor *predictor, const struct stack *stack,
			       enum stack_form form, uint64_t hash)
{
	const struct stack_frame *leaf = &stack->frames[stack->depth];
	uint32_t count = leaf->check_count, group_count = (count + WORD_GROUP_SIZE - 1) / WORD_GROUP_SIZE;
	if (!count || count > MAX_PREDICTION_WORDS)
		return 0;
	uint32_t group_bytes = group_count * sizeof(struct word_group),
		 word_count = HEADER_WORDS + group_bytes / sizeof(uint64_t);
	if (HEADER_WORDS + predictor->used_words + word_count > PREDICTOR_ARENA_WORDS)
		predictor_reset(predictor);

	uint32_t place = HEADER_WORDS + predictor->used_words;
	struct prediction *prediction = (struct prediction *)&predictor->arena[place];
	uint64_t misfit = 0;
	// The last group is filled up with the outermost word.
	for (uint32_t i = 0; i < group_count * WORD_GROUP_SIZE; i++) {
		struct stack_check check = stack->checks[i < count ? count - 1 - i : 0];
		uint64_t distance = (uintptr_t)check.word - leaf->sp;
		misfit |= distance & ~(UINT16_MAX * sizeof(uintptr_t));
		struct word_group *group = &prediction->groups[i / WORD_GROUP_SIZE];
		group->places = group->places >> 16 | distance / sizeof(uintptr_t) << 48;
		group->values[i % WORD_GROUP_SIZE] = check.value;
	}
	if (misfit)
		return 0;
	*prediction = (struct prediction){ .pc = leaf->pc,
					   .sp_and_form = predictor_sp_and_form(leaf->sp, form),
					   .fp = leaf->fp,
					   .hash = hash,
					   .fp_mask = -(int32_t)leaf->needs_fp,
					   .group_bytes = group_bytes };
	predictor->used_words += word_count;
	return (uint16_t)place;
}

void predictor_update(struct stack_predictor *predictor, const struct stack *stack, enum stack_form form,
		      uint64_t hash, bool recurs)
{
	// A thread starts in backoff, so that a short-lived thread never touches these tables.
	if (predictor->credit <= 0) {
		if (--predictor->credit < -(predictor->used_words ? BACKOFF_CALLS : FIRST_BACKOFF_CALLS))
			predictor->credit = PREDICTOR_MAX_CREDIT / 2;
		return;
	}
	uint16_t *guess = predictor->missed;
	if (!guess)
		return;
	predictor->missed = NULL;
	predictor->credit--;
	if (recurs)
		*guess = add_prediction(predictor, stack, form, hash);
}
