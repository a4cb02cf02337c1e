/// Turns the running call stack into a site number, and sends new stacks to the collector.
#include "agent/core/sites.h"

#include "agent/core/upcalls.h"
#include "agent/core/writer.h"
#include "wire/trackers.h"

_Static_assert((int)STACK_TRUNCATED == FRAME_WORD_TRUNCATED, "frames are sent as they are");
_Static_assert(STACK_MAX_DEPTH <= UINT16_MAX, "kept_depth has 16 bits");

/// The stack's words lie `stride` words apart.
static INLINE void send_frames(struct thread *self, union site_kind kind, uint32_t slot,
			       const uint64_t *words, size_t stride, uint32_t kept, uint32_t depth)
{
	do {
		uint32_t count = depth - kept;
		bool has_slot = count <= SITE_RECORD_MAX_FRAMES && likely(!kind.resource);
		count = count <= SITE_RECORD_MAX_FRAMES ? count : SITE_RECORD_MAX_FRAMES;
		size_t bytes = sizeof(struct site_record) + count * sizeof(uint64_t);

		struct site_record *record = writer_begin(self, bytes);
		*record = (struct site_record){ (uint16_t)(has_slot ? slot : SITE_SLOT_NONE), (uint16_t)kept,
						has_slot ? kind.entry : 0 };
		for (uint32_t i = 0; i < count; i++)
			record->frames[i] = words[(kept + i) * stride];
		writer_end(self, RECORD_SITE, bytes);
		kept += count;
	} while (kept < depth);
	if (unlikely(kind.resource))
		resource_send_site(self, kind, slot);
}

void site_send_words(struct thread *self, union site_kind kind, uint32_t slot, const uint64_t *words,
		     uint32_t kept_depth, uint32_t depth)
{
	send_frames(self, kind, slot, words, 1, kept_depth, depth);
}

static void site_send(struct thread *self, union site_kind kind, uint32_t slot)
{
	struct stack *stack = &self->stack;
	send_frames(self, kind, slot, &stack->frames[1].pc, sizeof *stack->frames / sizeof(uint64_t),
		    stack->unchanged_depth, stack->depth);
	stack->unchanged_depth = stack->depth;
}

uint32_t site_walk(struct thread *self, union site_kind kind, uintptr_t pc, uintptr_t sp, uintptr_t fp)
{
	if (unlikely(self->code_version != atomic_load_explicit(&agent.code_version, memory_order_relaxed))) {
		if (agent.code_version & CODE_HAS_SCRIPTS)
			return scripts_site(self, kind, pc, sp, fp, SIZE_MAX);
		thread_forget_stacks(self);
	}
	uint64_t stack_hash = stack_walk(&self->stack, pc, sp, fp), hash = stack_hash + kind.bits;
	unwind_check_stack(&self->stack);
	uint32_t slot = hash % SITE_SLOT_COUNT;
	bool is_known = site_is_known(self, hash);
	if (!is_known) {
		self->site_hashes[slot] = hash;
		if (unlikely(agent.settings.trackers & TRACKER_BIT(stack)))
			stack_tracker_consider(self);
		site_send(self, kind, slot);
	}
	predictor_update(&self->predictor, &self->stack, PLAIN_FORM, stack_hash, is_known ? UINTPTR_MAX : 0);
	return slot;
}

void site_send_stack(struct thread *self, struct caller caller)
{
	if (self->code_version != agent.code_version) {
		if (agent.code_version & CODE_HAS_SCRIPTS) {
			scripts_send_stack(self, caller);
			return;
		}
		thread_forget_stacks(self);
	}
	stack_walk(&self->stack, caller.pc, caller.sp, caller.fp);
	site_send(self, (union site_kind){ 0 }, SITE_SLOT_NONE);
}
