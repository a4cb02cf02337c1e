#include "agent/sites.h"

#include "agent/resources/resource.h"
#include "agent/writer.h"

_Static_assert((int)STACK_TRUNCATED == FRAME_WORD_TRUNCATED, "frames are sent as they are");
_Static_assert(STACK_MAX_DEPTH <= UINT16_MAX, "kept_depth has 16 bits");

static void site_send(struct thread *self, union site_kind kind, uint32_t slot)
{
	struct stack *stack = &self->stack;
	if (unlikely(kind.resource)) {
		site_send(self, (union site_kind){ 0 }, SITE_SLOT_NONE);
		resource_send_site(self, kind, slot);
		return;
	}
	do {
		uint32_t kept = stack->unchanged_depth, count = stack->depth - kept;
		bool is_last = count <= SITE_RECORD_MAX_FRAMES;
		count = is_last ? count : SITE_RECORD_MAX_FRAMES;
		size_t bytes = sizeof(struct site_record) + count * sizeof(uint64_t);

		struct site_record *record = writer_begin(self, bytes);
		*record = (struct site_record){ (uint16_t)(is_last ? slot : SITE_SLOT_NONE), (uint16_t)kept,
						kind.entry, kind.resource };
		const struct stack_frame *frames = stack->frames + kept + 1;
		for (uint32_t i = 0; i < count; i++)
			record->frames[i] = frames[i].pc;
		writer_end(self, RECORD_SITE, bytes);
		stack->unchanged_depth = kept + count;
	} while (stack->unchanged_depth < stack->depth);
}

uint32_t site_walk(struct thread *self, union site_kind kind, uintptr_t pc, uintptr_t sp, uintptr_t fp)
{
	if (unlikely(self->code_version != atomic_load_explicit(&agent.code_version, memory_order_relaxed)))
		thread_forget_stacks(self);
	uint64_t hash = stack_walk(&self->stack, pc, sp, fp) + kind.bits;
	oracle_check_stack(&self->stack);
	uint32_t slot = hash % SITE_SLOT_COUNT;
	bool is_new = self->site_hashes[slot] != hash;
	if (is_new) {
		self->site_hashes[slot] = hash;
		site_send(self, kind, slot);
	}
	trails_walked(&self->trails, &self->stack, kind.bits, slot, is_new);
	return slot;
}

void site_send_stack(struct thread *self, struct caller caller)
{
	if (self->code_version != agent.code_version)
		thread_forget_stacks(self);
	stack_walk(&self->stack, caller.pc, caller.sp, caller.fp);
	site_send(self, (union site_kind){ 0 }, SITE_SLOT_NONE);
}
