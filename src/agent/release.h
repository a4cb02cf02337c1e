/// Lets the collector measure resident memory just before some of it goes. How much is worth waiting for
/// is the collector's choice; see `struct patience`.
///
/// A free does not tell its block's size, so large blocks are remembered in a table. Where two fall in
/// one slot, the larger stays; among equals the addresses decide, so the survivors are a fair sample.
#pragma once

#include "agent/thread.h"

enum {
	RELEASE_MIN_BITS = 14,
	RELEASE_SLOT_COUNT = 4096,
	RELEASE_SIZE_SHIFT = 56,
};

/// An address, below the logarithm of the size. Threads may race here: that only loses or adds a wait.
extern HIDDEN _Atomic uint64_t release_table[RELEASE_SLOT_COUNT];

static INLINE _Atomic uint64_t *release_slot(const void *block)
{
	uintptr_t address = (uintptr_t)block;
	return &release_table[(address >> RELEASE_MIN_BITS ^ address >> 26) % RELEASE_SLOT_COUNT];
}

void release_remember(const void *block, size_t size);
void release_forget(struct thread *self, const void *block);

static INLINE void release_note_block(const void *block, size_t size)
{
	if (unlikely(size >> RELEASE_MIN_BITS))
		release_remember(block, size);
}

/// Call it before the block's free is recorded.
static INLINE void release_before_free(struct thread *self, const void *block)
{
	uint64_t entry = atomic_load_explicit(release_slot(block), memory_order_relaxed);
	if (unlikely(!((entry ^ (uintptr_t)block) << (64 - RELEASE_SIZE_SHIFT))))
		release_forget(self, block);
}

/// Before `bytes` go back to the kernel, or may.
void release_before(struct thread *self, uint64_t bytes);
/// For each new image.
void release_start(void);
/// `reason` is SYNC_ENDING or SYNC_REPLACING.
void release_before_end(struct thread *self, enum sync_reason reason);

// Hooks for the program's own ways of giving memory back, and the functions that they stand for.
int release_munmap(void *start, size_t bytes);
int release_madvise(void *start, size_t bytes, int advice);
/// This one only looks out for mappings that the collector would take for the agent's.
void *release_mmap(void *wanted, size_t bytes, int protection, int flags, int fd, off_t offset);
extern HIDDEN void *(*release_real_mmap)(void *wanted, size_t bytes, int protection, int flags, int fd,
					 off_t offset);
extern HIDDEN int (*release_real_munmap)(void *start, size_t bytes);
extern HIDDEN int (*release_real_madvise)(void *start, size_t bytes, int advice);
