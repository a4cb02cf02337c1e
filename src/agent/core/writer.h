/// Writes records in a thread's ring. The caller is inside the thread's guard.
///
/// Publish each event before its effect can be seen: a free before the real call, and an allocation
/// after it but before returning. The stamps then order it with whatever follows from it.
#pragma once

#include "agent/core/thread.h"
#include "wire/stamp.h"

#define NOT_SOLE_WRITER UINT32_MAX

/// Gives a new thread its first ring.
bool writer_open(struct thread *self);
/// Goes on after the last whole record, whatever happened to the previous writer.
void writer_resume(struct thread *self);
/// Unmaps the thread's ring, if it has one, and leaves it with none.
void writer_close(struct thread *self);
/// For another thread's ring, whose recording is over: puts private memory in its place.
void writer_disconnect(struct thread *other);
/// Sends all later records nowhere.
void writer_discard(struct thread *self);
bool writer_is_discarding(const struct thread *self);
/// Wraps, moves to a larger ring or waits, until `words` fit at the cursor, which it returns.
uint64_t *writer_make_room(struct thread *self, size_t words);

static INLINE uint64_t *writer_stamp(struct thread *self, uint64_t *at)
{
	uint32_t before = atomic_load_explicit(agent.sole_writer, memory_order_acquire);
	uint64_t stamp = stamp_read(&agent.settings);
	uint32_t after = atomic_load_explicit(agent.sole_writer + zero_after(stamp), memory_order_relaxed);
	bool is_mine = (after & SOLE_WRITER_RING_MASK) == self->ring_index + 1;
	// If the word changes first, any stamp that is reused from then on is later than ours.
	if (unlikely(after & SOLE_WRITER_RING_MASK && !is_mine))
		atomic_compare_exchange_strong(agent.sole_writer, &(uint32_t){ after }, 0);
	self->sole_writer = is_mine && after == before ? after : NOT_SOLE_WRITER;
	*at = record_word(RECORD_STAMP, stamp);
	return at + 1;
}

/// Room for `words`, after a stamp if one is needed.
static INLINE uint64_t *writer_reserve(struct thread *self, size_t words)
{
	uint64_t *at = self->cursor;
	if (unlikely(at + words + 1 > self->limit))
		at = writer_make_room(self, words + 1);
	if (atomic_load_explicit(agent.sole_writer, memory_order_acquire) != self->sole_writer)
		at = writer_stamp(self, at);
	return at;
}

static INLINE void writer_publish(struct thread *self, uint64_t *end)
{
	struct ring *ring = self->ring;
	self->cursor = end;
	atomic_store_explicit(&ring->head, (uint32_t)(end - ring->words), memory_order_release);
	prefetch_for_write(end + 96);
}

static INLINE void writer_put_short(struct thread *self, enum record_type type, uint64_t argument)
{
	uint64_t *at = writer_reserve(self, 1);
	*at = record_word(type, argument);
	writer_publish(self, at + 1);
}

/// Room for the body of a long record. Nothing else may be written before writer_end().
static INLINE void *writer_begin(struct thread *self, size_t max_bytes)
{
	self->cursor = writer_reserve(self, 1 + (max_bytes + 7) / 8);
	return self->cursor + 1;
}

static INLINE void writer_end(struct thread *self, enum record_type type, size_t bytes)
{
	*self->cursor = record_word(type, bytes);
	writer_publish(self, self->cursor + 1 + (bytes + 7) / 8);
}

void writer_put(struct thread *self, enum record_type type, const void *body, size_t bytes);
/// Enters the guard for this one record. False if the thread cannot record now.
bool writer_send(enum record_type type, const void *body, size_t bytes);
void writer_blind_spot(struct thread *self, enum blind_spot kind, uintptr_t address);
/// The same from outside the guard, like writer_send().
bool writer_send_blind_spot(enum blind_spot kind);
/// Waits until the collector has read all that came before, and has done what `reason` asks.
void writer_sync(struct thread *self, enum sync_reason reason);
