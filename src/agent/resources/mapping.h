/// Records the calls that change the address space. The hooks are in place in every recording.
#pragma once

#include "agent/core/redirect.h"
#include "agent/core/thread.h"
#include "wire/mapping.h"

/// Inside the guard. `caller` is charged with a new range.
void mapping_report(struct thread *self, struct mapping_change change, struct caller caller);

/// Says that the object holds an allocator whose calls are recorded. What it maps during them is its heap.
void mapping_add_allocator(const struct link_map *object);

/// Hooks those of the functions that a library ahead of libc replaces, as tcmalloc and the sanitizers do.
/// Call it before MAPPING_ROWS are applied to libc.
void mapping_hook_replacements(void);

// NOLINTBEGIN(bugprone-macro-parentheses)
#define MAPPING_HOOK(result, name, parameters) \
	extern HIDDEN result(*mapping_real_##name) parameters; \
	result mapping_##name parameters;

MAPPING_HOOK(void *, mmap, (void *wanted, size_t bytes, int protection, int flags, int fd, off_t offset))
MAPPING_HOOK(void *, mmap64, (void *wanted, size_t bytes, int protection, int flags, int fd, off_t offset))
MAPPING_HOOK(int, munmap, (void *start, size_t bytes))
MAPPING_HOOK(void *, mremap, (void *old, size_t old_bytes, size_t bytes, int flags, void *wanted))
MAPPING_HOOK(void *, sbrk, (intptr_t change))
MAPPING_HOOK(int, brk, (void *end))
MAPPING_HOOK(int, madvise, (void *start, size_t bytes, int advice))
#undef MAPPING_HOOK
// NOLINTEND(bugprone-macro-parentheses)

#define MAPPING_ROW(name) REDIRECTION(#name, mapping_##name, mapping_real_##name)
#define MAPPING_ROWS \
	MAPPING_ROW(mmap), MAPPING_ROW(mmap64), MAPPING_ROW(munmap), MAPPING_ROW(mremap), MAPPING_ROW(sbrk), \
		MAPPING_ROW(brk), MAPPING_ROW(madvise)
