#include "agent/trails.h"

#include <string.h>

enum {
	HEADER_WORDS = sizeof(struct trail) / sizeof(uint64_t),
	MAX_TRAIL_WORDS = 256
};

void trails_forget(struct trails *trails)
{
	if (!trails->used_words)
		return;
	memset(trails->guesses, 0, sizeof trails->guesses);
	memset(trails->by_slot, 0, sizeof trails->by_slot);
	trails->used_words = 0;
}

/// Returns its place, or 0 for a stack that is too deep, or spread too wide.
static uint16_t lay_trail(struct trails *trails, const struct stack *stack, uint32_t kind, uint32_t slot)
{
	const struct stack_frame *leaf = &stack->frames[stack->depth];
	uint32_t count = leaf->check_count;
	if (!count || count > MAX_TRAIL_WORDS || (leaf->needs_fp && !leaf->fp))
		return 0;
	if (trails->used_words + 2 * HEADER_WORDS + count + 1 > TRAIL_ARENA_WORDS)
		trails_forget(trails);

	uint32_t place = HEADER_WORDS + trails->used_words;
	struct trail *trail = (struct trail *)&trails->arena[place];
	uint64_t misfit = 0;
	for (uint32_t i = 0; i < count; i++) {
		struct stack_check check = stack->checks[count - 1 - i];
		uint64_t distance = (uintptr_t)check.word - leaf->sp;
		misfit |= stack_word_shortened(check.value) >> 48 | distance >> 19 |
			  distance % sizeof(uintptr_t);
		trail->words[i] = check.value << 16 | distance / sizeof(uintptr_t);
	}
	if (misfit)
		return 0;
	trail->words[count] = trail->words[count - 1]; // They are checked in pairs.
	*trail = (struct trail){ leaf->pc, leaf->sp,       leaf->needs_fp ? leaf->fp : 0,
				 kind,     (uint16_t)slot, (uint16_t)count };
	trails->used_words += HEADER_WORDS + count + 1;
	return (uint16_t)place;
}

void trails_learn(struct trails *trails, const struct stack *stack, uint32_t kind, uint32_t slot)
{
	if (!trails->by_slot[slot])
		trails->by_slot[slot] = lay_trail(trails, stack, kind, slot);
	const struct stack_frame *leaf = &stack->frames[stack->depth];
	*trails_guess(trails, leaf->pc, leaf->sp) = trails->by_slot[slot];
}
