/// Makes a thread wait before it frees much memory or exits, so that the collector can measure resident
/// memory at its peak. The collector sets the thresholds in `struct wait_limits`.
///
/// A free does not tell its block's size, so large blocks are remembered in a table. Where two fall in one
/// slot, the larger stays; among equals the addresses decide, so the survivors are a fair sample.
#pragma once

#include "agent/core/thread.h"

enum {
	RSS_SYNC_MIN_BITS = 14,
	RSS_SYNC_SLOT_COUNT = 4096,
	RSS_SYNC_SIZE_SHIFT = 56,
	RSS_SYNC_FREE_RUN = 512,
};

/// An address, below the logarithm of the size. Threads may race here: that only loses or adds a wait.
extern HIDDEN _Atomic uint64_t rss_sync_table[RSS_SYNC_SLOT_COUNT];

static INLINE _Atomic uint64_t *rss_sync_slot(const void *block)
{
	uintptr_t address = (uintptr_t)block;
	return &rss_sync_table[(address >> RSS_SYNC_MIN_BITS ^ address >> 26) % RSS_SYNC_SLOT_COUNT];
}

void rss_sync_remember(const void *block, size_t size);
void rss_sync_forget(struct thread *self, const void *block);
void rss_sync_check_teardown(struct thread *self);

static INLINE void rss_sync_note_block(const void *block, size_t size)
{
	if (unlikely(size >> RSS_SYNC_MIN_BITS))
		rss_sync_remember(block, size);
}

/// Call it before the block's free is recorded.
static INLINE void rss_sync_before_free(struct thread *self, const void *block)
{
	uint64_t entry = atomic_load_explicit(rss_sync_slot(block), memory_order_relaxed);
	if (unlikely(!((entry ^ (uintptr_t)block) << (64 - RSS_SYNC_SIZE_SHIFT))))
		rss_sync_forget(self, block);
	if (unlikely(++self->free_count % RSS_SYNC_FREE_RUN == 0))
		rss_sync_check_teardown(self);
}

/// Before `bytes` go back to the kernel, or may.
void rss_sync_before_release(struct thread *self, uint64_t bytes);
/// For each new image.
void rss_sync_start(void);
/// `reason` is SYNC_ENDING or SYNC_REPLACING.
void rss_sync_before_end(struct thread *self, enum sync_reason reason);

// These two are for hooks that are outside the guard.

/// Before madvise() takes pages away.
void rss_sync_before_discard(size_t bytes);
/// Looks out for mappings that the collector would take for the agent's.
void rss_sync_before_mapping(size_t bytes, int protection, int flags);
