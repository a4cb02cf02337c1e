/// Sets up, finds and reuses the agent's state for each thread.
#include "agent/core/thread.h"

#include "agent/core/channel.h"
#include "agent/core/real.h"
#include "agent/core/sampler.h"
#include "agent/core/upcalls.h"
#include "agent/core/writer.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>

enum {
	TID_PINNED = 0,
	TID_FREE = -1,
	/// How many states a new thread examines, at a system call each, before it maps a new one.
	MAX_PROBES = 8,
};

#define NO_GENERATION ((uintptr_t)MAX_GENERATION)

/// Only the first fields of the blank state are ever read.
static const uint64_t blank[offsetof(struct thread, cursor) / sizeof(uint64_t)] = { NO_GENERATION };

THREAD_LOCAL struct thread *thread_current = (struct thread *)blank;
/// Set while the thread starts, and for good if it cannot.
static THREAD_LOCAL bool unrecorded;

static struct thread *_Atomic all_threads, *_Atomic next_to_probe;
/// How many threads are on their way to a state, and not yet inside its guard.
static _Atomic int32_t starting_count;

static bool is_in_hook(const struct thread *self)
{
	return self->guard > MAX_GENERATION;
}

bool thread_is_in_hook(void)
{
	return is_in_hook(thread_current);
}

void thread_forget_stacks(struct thread *self)
{
	self->code_version = agent.code_version & ~CODE_HAS_SCRIPTS;
	if (self->scripts)
		scripts_forget(self->scripts);
	if (self->stack.capacity)
		memset(self->site_hashes, 0, sizeof self->site_hashes);
	stack_reset(&self->stack);
	predictor_reset(&self->predictor);
}

static struct thread *reuse_state(int32_t tid)
{
	struct thread *const first = next_to_probe ? next_to_probe : all_threads, *state = first;
	for (int probes = 0; state && probes < MAX_PROBES && (!probes || state != first); probes++) {
		struct thread *candidate = state;
		next_to_probe = state = state->next ? state->next : all_threads;
		int32_t owner = candidate->tid;
		bool gone = owner == TID_FREE ||
			    (owner != TID_PINNED && SYSTEM(tgkill, agent.own_pid, owner, 0) == -ESRCH);
		if (gone && atomic_compare_exchange_strong(&candidate->tid, &owner, tid))
			return candidate;
	}
	return NULL;
}

static struct thread *take_state(int32_t tid)
{
	struct thread *state = reuse_state(tid);
	if (state || !(state = nolibc_map(sizeof *state)))
		return state;
	state->tid = tid;
	state->next = all_threads;
	while (!atomic_compare_exchange_weak(&all_threads, &state->next, state))
		continue;
	return state;
}

static struct thread *thread_start(struct thread *previous)
{
	int32_t tid = (int32_t)SYSTEM(gettid);
	// A vfork child runs as its parent's thread, which outlives the child's id.
	struct thread *self = previous && previous->tid == tid
				      ? previous // From an earlier recording.
				      : take_state(agent_in_vfork_child() ? TID_PINNED : tid);
	if (!self)
		return NULL;
	if (self->is_disconnected)
		writer_close(self);
	self->skip_bytes = 0;
	if (self->ring) {
		writer_resume(self);
	} else if (!writer_open(self)) {
		self->tid = TID_FREE;
		return NULL;
	}
	self->stack.depth_limit = agent.settings.depth_limit;
	self->needs_slow_path = true;
	thread_forget_stacks(self);
	sampler_start_thread(self);

	struct thread_record record = { .handle = (uint64_t)pthread_self(), .tid = tid };
	SYSTEM(prctl, PR_GET_NAME, record.name);
	writer_put(self, RECORD_THREAD, &record, sizeof record);
	scopes_start_thread(self, previous);
	return self;
}

/// A hook that is no deeper in the stack than the one which set the guard cannot be nested in it.
static bool guard_was_left_behind(const struct thread *self, uintptr_t frame)
{
	stack_t alternate = { 0 };
	return frame >= self->guard && SYSTEM(sigaltstack, NULL, &alternate) == 0 &&
	       !(alternate.ss_flags & SS_ONSTACK);
}

static struct thread *enter_anew(struct thread *self, uintptr_t frame)
{
	unrecorded = true;
	bool must_announce = false;
	if (!agent_prepare(&must_announce)) {
		unrecorded = false;
		return NULL;
	}
	thread_current = (struct thread *)blank;
	// Until the guard is set, a handler that forked would leave its child a ring that is not there.
	uint64_t mask = nolibc_block_signals();
	self = thread_start(self == (struct thread *)blank ? NULL : self);
	if (self) {
		self->guard = frame;
		thread_current = self;
	}
	nolibc_restore_signals(mask);
	if (!self) {
		agent.control->ringless_threads++;
		if (must_announce)
			agent_stop();
		return NULL;
	}
	if (must_announce)
		agent_announce(self);
	self->generation = *agent.generation;
	unrecorded = false;
	return self;
}

struct thread *thread_enter_slowly(uintptr_t frame)
{
	struct thread *self = thread_current;
	if (is_in_hook(self)) {
		if (!guard_was_left_behind(self, frame))
			return NULL;
		self->guard = frame;
		if (self->generation == *agent.generation) {
			writer_resume(self);
			thread_forget_stacks(self);
			writer_blind_spot(self, BLIND_JUMP, 0);
			return self;
		}
		self->guard = self->generation;
	}
	if (unrecorded)
		return NULL;

	starting_count++;
	self = enter_anew(self, frame);
	starting_count--;
	return self;
}

bool threads_retire(bool was_forked)
{
	// Whichever thread made the fork still points to its state, so that none may be given away.
	for (struct thread *state = all_threads; state && was_forked; state = state->next)
		state->tid = TID_PINNED;
	if (starting_count > 0)
		return false;
	for (struct thread *state = all_threads; state; state = state->next)
		if (is_in_hook(state) && state->tid > 0 && SYSTEM(tgkill, agent.own_pid, state->tid, 0) == 0)
			return false;
	for (struct thread *state = all_threads; state; state = state->next) {
		state->skip_bytes = 0;
		writer_disconnect(state);
	}
	return true;
}

void threads_after_fork(void)
{
	starting_count = unrecorded;
	for (struct thread *state = all_threads; state; state = state->next) {
		state->ring = NULL;
		state->tid = TID_FREE;
		if (is_in_hook(state)) { // It may have been caught while moving to more room.
			state->stack.capacity = 0;
			stack_reset(&state->stack);
		}
	}
}

void thread_isolate_interrupted_hook(void)
{
	struct thread *self = thread_current;
	if (!is_in_hook(self))
		return;
	SYSTEM(mmap, self->ring, ring_bytes(self->ring_index), PROT_READ | PROT_WRITE,
	       MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	writer_discard(self);
}
