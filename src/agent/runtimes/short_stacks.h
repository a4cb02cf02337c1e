/// Bounds the cost of a script that makes very many distinct stacks.
///
/// Most of them differ only in the interpreter's own native frames, or in the steps by which installed
/// modules import each other, and reports show neither unless asked. Once a process has sent many stacks, its
/// small blocks get short ones, which have no frames of the interpreter and end at an import that runs only
/// installed code. Large blocks keep every frame.
#pragma once

#include "agent/runtimes/runtimes.h"
#include "agent/runtimes/waiting.h"

enum {
	SHORT_STACK_MAX_BYTES = 4095
};

extern HIDDEN atomic_bool short_stacks_are_on;

/// For each site that is sent with all its frames.
void short_stacks_count_site(void);

/// NULL unless just one runtime has frames, and it can shorten them.
static INLINE const struct runtime *short_stacks_runtime(void)
{
	for (size_t i = 1; i < SCRIPT_RUNTIME_COUNT; i++)
		if (atomic_load_explicit(&script_runtimes[i], memory_order_relaxed))
			return NULL;
	const struct runtime *runtime = atomic_load_explicit(&script_runtimes[0], memory_order_acquire);
	return runtime && runtime->find_import ? runtime : NULL;
}

/// Whether a block of this size gets a short stack, provided that its thread has script frames.
static INLINE bool short_stacks_apply(size_t size)
{
	return atomic_load_explicit(&short_stacks_are_on, memory_order_relaxed) &&
	       size <= SHORT_STACK_MAX_BYTES && short_stacks_runtime() &&
	       !(unlikely(atomic_load_explicit(&waiting_threads, memory_order_relaxed)) && waiting_own());
}

/// Returns the slot of the stack that ends at the running import, or SITE_SLOT_NONE if there is no such
/// import.
uint32_t short_stacks_import_site(struct thread *self, union site_kind kind, uintptr_t pc, uintptr_t sp,
				  uintptr_t fp);
/// Returns the slot of a stack that was not predicted, outside any import that is known to be running.
uint32_t short_stacks_walk(struct thread *self, union site_kind kind, uintptr_t pc, uintptr_t sp,
			   uintptr_t fp, uint64_t script_hash);
