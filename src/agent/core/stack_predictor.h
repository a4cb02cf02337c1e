/// Predicts the running call stack, so that the commonest stacks need no unwinding.
///
/// A prediction lists every stack word from which a site's frames were derived. Programs repeat themselves,
/// so the caller and the previous site usually tell which site comes next; if all its words are unchanged,
/// the stack is the same. A thread for which this seldom works backs off for a while.
#pragma once

#include "agent/core/nolibc.h"
#include "unwind/stack.h"
#include "wire/record.h"

enum {
	PREDICTOR_GUESS_BITS = 12,
	PREDICTOR_ARENA_WORDS = 1 << 15,
	PREDICTOR_MAX_CREDIT = 1024,
	PREDICTOR_FIRST_BACKOFF_CALLS = 1 << 9,
	PREDICTOR_BACKOFF_CALLS = 1 << 14,
};

struct prediction {
	uintptr_t pc, sp;
	uintptr_t fp; ///< 0 if the stack does not depend on it.
	uint32_t kind;
	uint16_t slot, count;
	/// Innermost first: a value, above its distance from `sp` in words.
	uint64_t words[];
};

/// One thread's. A zeroed one is empty.
struct stack_predictor {
	int32_t credit; ///< Hits add to it and misses take from it. Below 0, it counts the calls of backoff.
	uint32_t previous_slot;
	uint32_t used_words;
	/// These hold places in the arena. At place 0 is a prediction that matches nothing.
	uint16_t guesses[1 << PREDICTOR_GUESS_BITS];
	uint16_t by_slot[SITE_SLOT_COUNT];
	uint64_t arena[PREDICTOR_ARENA_WORDS];
};

void predictor_reset(struct stack_predictor *predictor);
/// After a walk has found a site that the collector knew already.
void predictor_learn(struct stack_predictor *predictor, const struct stack *stack, uint32_t kind,
		     uint32_t slot);

static INLINE uint16_t *predictor_entry(struct stack_predictor *predictor, uintptr_t pc, uintptr_t sp)
{
	uint64_t key = pc ^ sp << 20 ^ (uint64_t)predictor->previous_slot << 44;
	return &predictor->guesses[key * 0x9e3779b97f4a7c15u >> (64 - PREDICTOR_GUESS_BITS)];
}

/// True if the running stack is certainly that of `*slot`.
static INLINE bool predictor_lookup(struct stack_predictor *predictor, uint32_t kind, struct caller caller,
				    uint32_t *slot)
{
	if (predictor->credit <= 0)
		return false;
	const struct prediction *prediction =
		(const struct prediction *)&predictor
			->arena[*predictor_entry(predictor, caller.pc, caller.sp)];
	if (prediction->pc != caller.pc || prediction->sp != caller.sp || prediction->kind != kind ||
	    (prediction->fp && prediction->fp != caller.fp))
		return false;
	// In this order, each word that holds makes the next one safe to read.
	for (const uint64_t *word = prediction->words, *end = word + prediction->count; word < end;
	     word += 2) {
		const uintptr_t *base = (const uintptr_t *)caller.sp;
		if (stack_word_shortened(base[(uint16_t)word[0]]) != word[0] >> 16 ||
		    stack_word_shortened(base[(uint16_t)word[1]]) != word[1] >> 16)
			return false;
	}
	predictor->credit += predictor->credit < PREDICTOR_MAX_CREDIT;
	*slot = predictor->previous_slot = prediction->slot;
	return true;
}

/// After every walk. `is_new` says that the slot has just been given a new meaning.
static INLINE void predictor_update(struct stack_predictor *predictor, const struct stack *stack,
				    uint32_t kind, uint32_t slot, bool is_new)
{
	if (is_new && predictor->used_words) {
		((struct prediction *)&predictor->arena[predictor->by_slot[slot]])->pc = 0;
		predictor->by_slot[slot] = 0;
	}
	// A thread starts in backoff, so that a short-lived thread never touches these tables.
	if (--predictor->credit < 0) {
		predictor->credit =
			predictor->credit < -(predictor->used_words ? PREDICTOR_BACKOFF_CALLS
								    : PREDICTOR_FIRST_BACKOFF_CALLS)
				? PREDICTOR_MAX_CREDIT / 2
				: predictor->credit;
		return;
	}
	if (!is_new)
		predictor_learn(predictor, stack, kind, slot);
	predictor->previous_slot = slot;
}
