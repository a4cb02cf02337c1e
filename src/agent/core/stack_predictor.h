/// Recognises the running call stack, so that the commonest stacks need no unwinding.
///
/// A prediction lists every stack word from which a stack's frames were derived. If all of them are
/// unchanged, the stack is the same. The caller's address and stack pointer lead to the first prediction to
/// try, and a word that differs leads to the next. A thread for which this seldom works backs off for a
/// while.
#pragma once

#include "agent/core/nolibc.h"
#include "unwind/stack.h"

enum {
	PREDICTOR_GUESS_BITS = 12,
	PREDICTOR_ARENA_WORDS = 1 << 15,
	WORD_GROUP_SIZE = 4,
	/// A prediction is found only under the form with which it was made. Other forms than this one stand
	/// for other ways of hashing a stack, or for outer frames that are known not to change.
	PLAIN_FORM = 0,
};

struct word_group {
	uint64_t places; ///< 16 bits for each, from the lowest: its distance in words from the stack pointer.
	uintptr_t values[WORD_GROUP_SIZE];
};

struct prediction {
	uintptr_t pc, sp, fp;
	uint64_t hash;
	uint32_t form;
	int16_t fp_mask; ///< All ones if the stack depends on `fp`, and otherwise 0.
	uint16_t group_bytes;
	struct word_group groups[]; ///< Innermost first, so each word that holds makes the next safe to read.
};

/// One thread's. A zeroed one is empty.
struct stack_predictor {
	int64_t credit; ///< Hits add to it and misses take from it. Below 0, it counts the calls of backoff.
	uint32_t later_hit_count, recurrence_count;
	uint32_t used_words;
	uint16_t *missed; ///< The guess at which the last lookup gave up, or NULL.
	/// These hold places in the arena. At place 0 is a prediction that matches nothing.
	uint16_t guesses[1 << PREDICTOR_GUESS_BITS];
	uint64_t arena[PREDICTOR_ARENA_WORDS];
};

void predictor_reset(struct stack_predictor *predictor);
/// After every walk, whose stack has that hash. If the last lookup missed, the stack may get a prediction
/// that checks its words below the address `end`. For a stack that may never recur, that should be 0.
void predictor_update(struct stack_predictor *predictor, const struct stack *stack, uint32_t form,
		      uint64_t hash, uintptr_t end);

/// What predictor_lookup() does once its first try has found that `difference`.
const struct prediction *predictor_look_further(struct stack_predictor *predictor, uintptr_t pc, uintptr_t sp,
						uintptr_t fp, uint32_t form, uint64_t difference);

static INLINE uint64_t predictor_first_key(struct caller caller, uint32_t form)
{
	return caller.pc ^ caller.sp << 20 ^ form;
}

static INLINE uint16_t *predictor_guess(struct stack_predictor *predictor, uint64_t key)
{
	return &predictor->guesses[key * 0x9e3779b97f4a7c15u >> (64 - PREDICTOR_GUESS_BITS)];
}

static INLINE const struct prediction *predictor_at(const struct stack_predictor *predictor, uint16_t place)
{
	return (const struct prediction *)&predictor->arena[place];
}

/// 0 if the prediction holds. Otherwise a number that tells the first difference.
static INLINE uint64_t prediction_difference(const struct prediction *prediction, struct caller caller,
					     uint32_t form)
{
	if (unlikely(prediction->pc != caller.pc || prediction->sp != caller.sp || prediction->form != form))
		return caller.pc | 1;
	if (unlikely((prediction->fp ^ caller.fp) & (uintptr_t)(intptr_t)prediction->fp_mask))
		return caller.fp | 1;
	const uintptr_t *words = (const uintptr_t *)caller.sp;
	const struct word_group *group = prediction->groups,
				*end = (const void *)((const char *)group + prediction->group_bytes);
	do {
		uint64_t places = group->places;
#pragma GCC unroll 4
		for (size_t i = 0; i < WORD_GROUP_SIZE; i++, places >>= 16) {
			uintptr_t word = words[(uint16_t)places];
			if (unlikely(word != group->values[i]))
				return (word << 16 | (uint16_t)places) << 1 | 1;
		}
	} while (++group < end);
	return 0;
}

/// The prediction that certainly is of the running stack, or NULL.
static INLINE const struct prediction *predictor_lookup(struct stack_predictor *predictor,
							struct caller caller, uint32_t form)
{
	if (unlikely(predictor->credit <= 0))
		return NULL;
	const struct prediction *prediction =
		predictor_at(predictor, *predictor_guess(predictor, predictor_first_key(caller, form)));
	uint64_t difference = prediction_difference(prediction, caller, form);
	if (unlikely(difference))
		return predictor_look_further(predictor, caller.pc, caller.sp, caller.fp, form, difference);
	predictor->credit++;
	return prediction;
}
