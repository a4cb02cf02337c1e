/// Poisson sampling by bytes: a block of S bytes is recorded with probability 1 - exp(-S / sample_bytes).
/// The addresses of the recorded blocks are kept, so that no other free reaches the ring.
#pragma once

#include "agent/core/thread.h"

/// Counts the recorded blocks by a hash of their address.
struct sample_filter {
	uint64_t mask;
	_Atomic uint8_t counts[];
};

/// NULL unless sampling. Replaced as it fills; old ones stay mapped for threads that are reading them.
extern HIDDEN struct sample_filter *_Atomic sample_filter;

bool sampler_start(void);
void sampler_start_thread(struct thread *self);
void sampler_after_fork(void);

static INLINE uint64_t sampler_hash(const void *block)
{
	return (uintptr_t)block * 0x9e3779b97f4a7c15u >> 36;
}

/// True if this is a sampling run in which `block` is certainly not recorded.
static INLINE bool sampler_ignores(const void *block)
{
	const struct sample_filter *filter = atomic_load_explicit(&sample_filter, memory_order_acquire);
	return filter && !atomic_load_explicit(&filter->counts[sampler_hash(block) & filter->mask],
					       memory_order_relaxed);
}

/// Decides whether to record a new block, and remembers it if so.
bool sampler_take(struct thread *self, const void *block, size_t size);
/// A random distance to the next sample.
uint64_t sampler_distance(uint64_t *random_state, uint64_t mean_bytes);
void sampler_remember(const void *block);
/// Whether the block was recorded. If so, its free must be recorded next.
bool sampler_forget(struct thread *self, const void *block);
