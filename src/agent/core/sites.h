/// Turns the running call stack into a site: a slot number by which records name a stack that the collector
/// already has. A thread remembers recent sites by a 64-bit hash. For any other, it sends the frames that
/// differ from the last stack that it sent.
#pragma once

#include "agent/core/thread.h"
#include "agent/core/unwind_check.h"

/// What tells sites with one stack apart.
union site_kind {
	struct {
		uint16_t entry, resource;
	};
	uint32_t bits;
};

#define HEAP_SITE(entry_point) ((union site_kind){ .entry = (entry_point) })

/// What site_slot() does for a stack that was not predicted, or whose site the collector does not know.
uint32_t site_walk(struct thread *self, union site_kind kind, uintptr_t pc, uintptr_t sp, uintptr_t fp);
/// In runtimes/: it replaces all of site_slot() once a runtime has frames of its own.
uint32_t scripts_site(struct thread *self, union site_kind kind, uintptr_t pc, uintptr_t sp, uintptr_t fp,
		      size_t size);

/// Makes the running stack the latest that the collector knows of this thread, without making a site of it.
void site_send_stack(struct thread *self, struct caller caller);

/// Sends a stack of `depth` words, outermost first, that shares `kept_depth` with the previous one.
void site_send_words(struct thread *self, union site_kind kind, uint32_t slot, const uint64_t *words,
		     uint32_t kept_depth, uint32_t depth);

/// Whether the collector knows the site with this hash, by the slot `hash % SITE_SLOT_COUNT`.
static INLINE bool site_is_known(const struct thread *self, uint64_t hash)
{
	return self->site_hashes[hash % SITE_SLOT_COUNT] == hash;
}

/// `size` is that of a heap block, since a small one may get a shorter stack. It is SIZE_MAX for anything
/// else.
static INLINE uint32_t site_slot(struct thread *self, union site_kind kind, struct caller caller, size_t size)
{
	uint32_t version = atomic_load_explicit(&agent.code_version, memory_order_relaxed);
	if (self->code_version != version && version & CODE_HAS_SCRIPTS)
		return scripts_site(self, kind, caller.pc, caller.sp, caller.fp, size);
	const struct prediction *prediction = likely(self->code_version == version)
						      ? predictor_lookup(&self->predictor, caller, PLAIN_FORM)
						      : NULL;
	if (likely(prediction && site_is_known(self, prediction->hash + kind.bits))) {
		unwind_check_prediction(self, caller, prediction->hash);
		return (prediction->hash + kind.bits) % SITE_SLOT_COUNT;
	}
	return site_walk(self, kind, caller.pc, caller.sp, caller.fp);
}
