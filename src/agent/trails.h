/// Spares the walk for the commonest stacks.
///
/// A site's trail lists every word from which its stack was derived. Programs repeat themselves, so the
/// caller and the previous site usually tell which site comes next; if all words of that site's trail
/// still hold, the stack is the same. A thread for which this seldom works stops trying for a while.
#pragma once

#include "agent/guest.h"
#include "unwind/stack.h"
#include "wire/record.h"

enum {
	TRAIL_GUESS_BITS = 12,
	TRAIL_ARENA_WORDS = 1 << 15,
	TRAIL_MAX_CREDIT = 1024,
	TRAIL_FIRST_REST_CALLS = 1 << 9,
	TRAIL_REST_CALLS = 1 << 14,
};

struct trail {
	uintptr_t pc, sp;
	uintptr_t fp; ///< 0 if the stack does not depend on it.
	uint32_t kind;
	uint16_t slot, count;
	/// Innermost first: a value, above its distance from `sp` in words.
	uint64_t words[];
};

/// One thread's. A zeroed one is empty.
struct trails {
	int32_t credit; ///< Hits add to it and misses take from it. Below 0, it counts the calls of rest.
	uint32_t previous_slot;
	uint32_t used_words;
	/// These hold places in the arena. At place 0 is a trail that matches nothing.
	uint16_t guesses[1 << TRAIL_GUESS_BITS];
	uint16_t by_slot[SITE_SLOT_COUNT];
	uint64_t arena[TRAIL_ARENA_WORDS];
};

void trails_forget(struct trails *trails);
/// After a walk has found a site that the collector knew already.
void trails_learn(struct trails *trails, const struct stack *stack, uint32_t kind, uint32_t slot);

static INLINE uint16_t *trails_guess(struct trails *trails, uintptr_t pc, uintptr_t sp)
{
	uint64_t key = pc ^ sp << 20 ^ (uint64_t)trails->previous_slot << 44;
	return &trails->guesses[key * 0x9e3779b97f4a7c15u >> (64 - TRAIL_GUESS_BITS)];
}

/// True if the running stack is certainly that of `*slot`.
static INLINE bool trails_follow(struct trails *trails, uint32_t kind, struct caller caller, uint32_t *slot)
{
	if (trails->credit <= 0)
		return false;
	const struct trail *trail =
		(const struct trail *)&trails->arena[*trails_guess(trails, caller.pc, caller.sp)];
	if (trail->pc != caller.pc || trail->sp != caller.sp || trail->kind != kind ||
	    (trail->fp && trail->fp != caller.fp))
		return false;
	// In this order, each word that holds makes the next one safe to read.
	for (const uint64_t *word = trail->words, *end = word + trail->count; word < end; word += 2) {
		const uintptr_t *base = (const uintptr_t *)caller.sp;
		if (stack_word_shortened(base[(uint16_t)word[0]]) != word[0] >> 16 ||
		    stack_word_shortened(base[(uint16_t)word[1]]) != word[1] >> 16)
			return false;
	}
	trails->credit += trails->credit < TRAIL_MAX_CREDIT;
	*slot = trails->previous_slot = trail->slot;
	return true;
}

/// After every walk. `is_new` says that the slot has just been given a new meaning.
static INLINE void trails_walked(struct trails *trails, const struct stack *stack, uint32_t kind,
				 uint32_t slot, bool is_new)
{
	if (is_new && trails->used_words) {
		((struct trail *)&trails->arena[trails->by_slot[slot]])->pc = 0;
		trails->by_slot[slot] = 0;
	}
	// The rest comes first too, so that a short-lived thread never touches these tables.
	if (--trails->credit < 0) {
		trails->credit =
			trails->credit < -(trails->used_words ? TRAIL_REST_CALLS : TRAIL_FIRST_REST_CALLS)
				? TRAIL_MAX_CREDIT / 2
				: trails->credit;
		return;
	}
	if (!is_new)
		trails_learn(trails, stack, kind, slot);
	trails->previous_slot = slot;
}
