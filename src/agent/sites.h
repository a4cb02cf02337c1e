/// Turns the running stack into a slot that the collector knows.
///
/// A thread remembers recent sites by a 64-bit hash. For any other, it sends the frames that differ
/// from the last stack that it sent, and the collector does the rest on its own core.
#pragma once

#include "agent/thread.h"

/// What tells sites with one stack apart.
union site_kind {
	struct {
		uint16_t entry, resource;
	};
	uint32_t bits;
};

#define HEAP_SITE(entry_point) ((union site_kind){ .entry = (entry_point) })

void site_send(struct thread *self, union site_kind kind, uint32_t slot);
#ifdef HEAPTALLY_CHECK_UNWINDER
void stack_compare_with_oracle(const struct stack *stack);
#endif

static INLINE uint32_t site_slot(struct thread *self, union site_kind kind, struct caller caller)
{
	if (unlikely(self->code_version != atomic_load_explicit(&agent.code_version, memory_order_relaxed)))
		thread_forget_stacks(self);
	uint64_t hash = stack_walk(&self->stack, caller.pc, caller.sp, caller.fp) + kind.bits;
#ifdef HEAPTALLY_CHECK_UNWINDER
	stack_compare_with_oracle(&self->stack);
#endif
	uint32_t slot = hash % SITE_SLOT_COUNT;
	if (self->site_hashes[slot] != hash) {
		self->site_hashes[slot] = hash;
		site_send(self, kind, slot);
	}
	return slot;
}
