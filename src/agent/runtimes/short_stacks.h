/// Bounds the cost of a script that makes very many distinct stacks.
///
/// Most of them differ only in the interpreter's own native frames, or in the steps by which installed
/// modules import each other, and reports show neither unless asked. Once a process has sent many stacks, its
/// small blocks get short ones, which have no frames of the interpreter and end at an import that runs only
/// installed code. Large blocks keep every frame.
#pragma once

#include "agent/runtimes/runtimes.h"

enum {
	SHORT_STACK_MAX_BYTES = 4095
};

extern HIDDEN atomic_bool short_stacks_are_on;

/// For each site that is sent with all its frames.
void short_stacks_count_site(void);

// These two are for a thread that has a `short_runtime`.

/// Returns the slot of the stack that ends at the running import, or SITE_SLOT_NONE if there is no such
/// import.
uint32_t short_stacks_import_site(struct thread *self, union site_kind kind, uintptr_t pc, uintptr_t sp,
				  uintptr_t fp);
/// Returns the slot of a stack that was not predicted, outside any import that is known to be running. Its
/// script frames have just been hashed.
uint32_t short_stacks_walk(struct thread *self, union site_kind kind, uintptr_t pc, uintptr_t sp,
			   uintptr_t fp);
