/// The agent's state for each thread, and its recursion guard. A hook enters the guard before it records,
/// so that the hooked calls nested in it are passed on unrecorded.
#pragma once

#include "agent/core/agent.h"
#include "agent/core/scopes.h"
#include "agent/core/stack_predictor.h"
#include "unwind/stack.h"
#include "wire/record.h"

enum {
	/// Guards above this are addresses.
	MAX_GENERATION = 1 << 16
};

/// It outlives its thread, whose destructors may allocate to the last, and is then given to a new one.
struct thread {
	/// Outside a hook, the process's generation. Inside, the address of that hook's frame.
	uintptr_t guard;
	uintptr_t generation;
	/// When sampling: allocations smaller than this go straight to the allocator. Otherwise 0.
	uint64_t skip_bytes;
	bool is_paused; ///< By the program, for this thread alone.
	bool needs_slow_path; ///< Its heap events must pass event_filter.h.

	uint64_t *cursor; ///< Where the next record goes.
	uint64_t *limit; ///< Records may reach this far before the writer must look at the ring again.
	struct ring *ring;
	uint32_t ring_index;
	uint32_t sole_writer; ///< The control word under which the last stamp still holds.
	uint32_t code_version;
	uint32_t last_ticket;
	uint32_t free_count; ///< Wraps around.
	uint8_t claim_pause, unclaimed_batches; ///< Batches of records between two tries to be sole writer.
	bool is_disconnected; ///< Its ring is of an earlier recording.
	bool is_resizing; ///< Between the two records of a realloc. Kept up only under --leaks.

	uint64_t guarded_skip_bytes; ///< Takes the place of `skip_bytes` for allocators that need the guard.
	uint64_t released_bytes; ///< Freed since it last waited for a measurement.
	const uint64_t *frees_start; ///< Where `cursor` was at the last multiple of RSS_SYNC_FREE_RUN frees.
	uint64_t random_state;
	const void *last_sample;
	uint64_t drawn_bytes; ///< The countdown as it was right after the last sample.
	_Atomic int32_t tid; ///< 0 if it must never be given away; -1 if it is free.
	struct thread *next;

	struct scripts *scripts; ///< NULL until the process has a runtime.

	struct stack stack;
	/// The hash of the stack, and of all else, that the collector knows by each slot.
	uint64_t site_hashes[SITE_SLOT_COUNT];
	struct scopes scopes;
	struct stack_predictor predictor;
};

/// Never NULL: until the thread has its own, it points to a blank one that is in no generation.
extern HIDDEN THREAD_LOCAL struct thread *thread_current;

struct thread *thread_enter_slowly(uintptr_t frame);

/// NULL when nested in another hook, or not recording. Either way `real` is filled in afterwards.
static INLINE struct thread *thread_enter_at(uintptr_t frame)
{
	struct thread *self = thread_current;
	// A guard above our frame is that of a hook which has called us.
	if (unlikely(self->guard != atomic_load_explicit(agent.generation, memory_order_relaxed)))
		return self->guard > frame ? NULL : thread_enter_slowly(frame);
	self->guard = frame;
	atomic_signal_fence(memory_order_seq_cst);
	return self;
}

static INLINE struct thread *thread_enter(void)
{
	return thread_enter_at(FRAME_MARK());
}

static INLINE void thread_leave(struct thread *self)
{
	atomic_signal_fence(memory_order_seq_cst);
	if (self)
		self->guard = self->generation;
}

/// Whether the calling thread is inside its guard, as a signal handler may find it.
bool thread_is_in_hook(void);
/// Forgets the previous stack and the meaning of every slot.
void thread_forget_stacks(struct thread *self);
/// Once the recording has stopped and the generation is 0: cuts all threads off from their rings. False if
/// one is still in a hook, so that this must be tried again.
bool threads_retire(bool was_forked);
/// For the only thread of a forked child: frees the state of the others.
void threads_after_fork(void);
/// For a forked child: if a signal handler forked in the middle of a hook, lets that hook end harmlessly.
void thread_isolate_interrupted_hook(void);
