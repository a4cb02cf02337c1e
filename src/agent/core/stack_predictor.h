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
	PREDICTOR_MAX_TRIES = 4,
	PREDICTOR_MAX_CREDIT = 1024,
	/// One in so many hits at a later try makes its prediction the first, so the commonest ends up there.
	PREDICTOR_PROMOTION_PERIOD = 256,
	WORD_GROUP_SIZE = 4,
};

/// A stack may have a prediction for each way of hashing it. This is added to its stack pointer.
enum stack_form {
	STACK_WHOLE,
	STACK_SHORT, ///< See runtimes/short_stacks.h.
};

struct word_group {
	uint64_t places; ///< 16 bits for each, from the lowest: its distance in words from the stack pointer.
	uintptr_t values[WORD_GROUP_SIZE];
};

struct prediction {
	uintptr_t pc, sp_and_form;
	uintptr_t fp;
	uint64_t hash;
	int32_t fp_mask; ///< All ones if the stack depends on `fp`, and otherwise 0.
	uint32_t group_bytes;
	struct word_group groups[]; ///< Innermost first, so each word that holds makes the next safe to read.
};

/// One thread's. A zeroed one is empty.
struct stack_predictor {
	int32_t credit; ///< Hits add to it and misses take from it. Below 0, it counts the calls of backoff.
	uint32_t later_hit_count;
	uint32_t used_words;
	uint16_t *missed; ///< The guess at which the last lookup gave up, or NULL.
	/// These hold places in the arena. At place 0 is a prediction that matches nothing.
	uint16_t guesses[1 << PREDICTOR_GUESS_BITS];
	uint64_t arena[PREDICTOR_ARENA_WORDS];
};

void predictor_reset(struct stack_predictor *predictor);
/// After every walk, whose stack has that hash. Only a stack that `recurs` gets a prediction.
void predictor_update(struct stack_predictor *predictor, const struct stack *stack, enum stack_form form,
		      uint64_t hash, bool recurs);

static INLINE uintptr_t predictor_sp_and_form(uintptr_t sp, enum stack_form form)
{
	return sp | (uint64_t)form << 63;
}

/// 0 if the prediction holds. Otherwise a number that tells the first difference.
static INLINE uint64_t prediction_difference(const struct prediction *prediction, struct caller caller)
{
	if (unlikely((prediction->fp ^ caller.fp) & (uintptr_t)(intptr_t)prediction->fp_mask))
		return caller.fp | 1;
	const uintptr_t *words = (const uintptr_t *)caller.sp;
	const struct word_group *group = prediction->groups,
				*end = (const void *)((const char *)group + prediction->group_bytes);
	do {
		uint64_t places = group->places;
#pragma GCC unroll 4
		for (size_t i = 0; i < WORD_GROUP_SIZE; i++, places >>= 16) {
			size_t place = (uint16_t)places;
			if (unlikely(words[place] != group->values[i]))
				return words[place] << 16 | place | 1;
		}
	} while (++group < end);
	return 0;
}

/// True if the running stack certainly has `*hash`.
static INLINE bool predictor_lookup(struct stack_predictor *predictor, struct caller caller,
				    enum stack_form form, uint64_t *hash)
{
	if (unlikely(predictor->credit <= 0))
		return false;
	const uintptr_t sp_and_form = predictor_sp_and_form(caller.sp, form);
	uint64_t key = caller.pc ^ sp_and_form << 20 ^ form;
	uint16_t *first = NULL;
	for (int tries = 1;; tries++) {
		key *= 0x9e3779b97f4a7c15u;
		uint16_t *guess = &predictor->guesses[key >> (64 - PREDICTOR_GUESS_BITS)];
		const struct prediction *prediction = (const struct prediction *)&predictor->arena[*guess];
		bool is_foreign = prediction->pc != caller.pc || prediction->sp_and_form != sp_and_form;
		uint64_t difference = unlikely(is_foreign) ? 1 : prediction_difference(prediction, caller);
		if (likely(!difference)) {
			predictor->credit += predictor->credit < PREDICTOR_MAX_CREDIT;
			if (first && ++predictor->later_hit_count % PREDICTOR_PROMOTION_PERIOD == 0)
				*first = *guess;
			*hash = prediction->hash;
			return true;
		}
		if (is_foreign || tries == PREDICTOR_MAX_TRIES) {
			predictor->missed = guess;
			return false;
		}
		first = first ? first : guess;
		key ^= difference;
	}
}
