/// Makes the predictions by which the running call stack is recognised without unwinding.
#include "agent/core/stack_predictor.h"

#include <string.h>

enum {
	HEADER_WORDS = sizeof(struct prediction) / sizeof(uint64_t),
	MAX_PREDICTION_WORDS = 256,
	MAX_TRIES = 4,
	/// One in so many hits at a later try makes its prediction the first, so the commonest ends up there.
	PROMOTION_PERIOD = 256,
	/// Of the stacks that recur, one in so many gets a prediction, so the rare ones seldom take room.
	LEARNING_PERIOD = 5,
	MAX_CREDIT = 1024,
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

const struct prediction *predictor_look_further(struct stack_predictor *predictor, uintptr_t pc, uintptr_t sp,
						uintptr_t fp, uint32_t form, uint64_t difference)
{
	const struct caller caller = { pc, sp, fp };
	uint64_t key = predictor_first_key(caller, form);
	uint16_t *const first = predictor_guess(predictor, key), *guess = first;
	for (int tries = 1; *guess && tries < MAX_TRIES; tries++) {
		key = key * 3 + difference;
		guess = predictor_guess(predictor, key);
		difference = prediction_difference(predictor_at(predictor, *guess), caller, form);
		if (difference)
			continue;
		predictor->credit++;
		if (++predictor->later_hit_count % PROMOTION_PERIOD == 0)
			*first = *guess;
		return predictor_at(predictor, *guess);
	}
	predictor->missed = guess;
	return NULL;
}

/// Returns its place, or 0 for a stack that is too deep, or spread too wide.
static uint16_t add_prediction(struct stack_predictor *predictor, const struct stack *stack, uint32_t form,
			       uint64_t hash, uintptr_t end)
{
	const struct stack_frame *leaf = &stack->frames[stack->depth];
	const struct stack_check *checks = stack->checks;
	uint32_t count = leaf->check_count;
	if (count > MAX_PREDICTION_WORDS)
		return 0;
	for (; count && (uintptr_t)checks->word >= end; count--)
		checks++;
	if (!count)
		return 0;
	uint32_t group_count = (count + WORD_GROUP_SIZE - 1) / WORD_GROUP_SIZE;
	uint32_t group_bytes = group_count * sizeof(struct word_group),
		 word_count = HEADER_WORDS + group_bytes / sizeof(uint64_t);
	if (HEADER_WORDS + predictor->used_words + word_count > PREDICTOR_ARENA_WORDS)
		predictor_reset(predictor);

	uint32_t place = HEADER_WORDS + predictor->used_words;
	struct prediction *prediction = (struct prediction *)&predictor->arena[place];
	uint64_t misfit = 0;
	// The last group is filled up with the outermost word.
	for (uint32_t i = 0; i < group_count * WORD_GROUP_SIZE; i++) {
		struct stack_check check = checks[i < count ? count - 1 - i : 0];
		uint64_t distance = (uintptr_t)check.word - leaf->sp;
		misfit |= distance & ~(UINT16_MAX * sizeof(uintptr_t));
		struct word_group *group = &prediction->groups[i / WORD_GROUP_SIZE];
		group->places = group->places >> 16 | distance / sizeof(uintptr_t) << 48;
		group->values[i % WORD_GROUP_SIZE] = check.value;
	}
	if (misfit)
		return 0;
	*prediction = (struct prediction){ .pc = leaf->pc,
					   .sp = leaf->sp,
					   .fp = leaf->fp,
					   .hash = hash,
					   .form = form,
					   .fp_mask = leaf->needs_fp ? -1 : 0,
					   .group_bytes = (uint16_t)group_bytes };
	predictor->used_words += word_count;
	return (uint16_t)place;
}

void predictor_update(struct stack_predictor *predictor, const struct stack *stack, uint32_t form,
		      uint64_t hash, uintptr_t end)
{
	// A thread starts in backoff, so that a short-lived thread never touches these tables.
	if (predictor->credit <= 0) {
		if (--predictor->credit < -(predictor->used_words ? BACKOFF_CALLS : FIRST_BACKOFF_CALLS))
			predictor->credit = MAX_CREDIT / 2;
		return;
	}
	uint16_t *guess = predictor->missed;
	if (!guess)
		return;
	predictor->missed = NULL;
	predictor->credit = (predictor->credit < MAX_CREDIT ? predictor->credit : MAX_CREDIT) - 1;
	if (end && ++predictor->recurrence_count % LEARNING_PERIOD == 0)
		*guess = add_prediction(predictor, stack, form, hash, end);
}
