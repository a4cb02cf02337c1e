/// Writes event records in the calling thread's ring buffer.
#include "agent/core/writer.h"

#include "agent/core/channel.h"

#include <string.h>
#include <sys/mman.h>

enum {
	/// The writer looks at the ring, and takes a fresh stamp, at least this often.
	BATCH_WORDS = 1024,
	/// The word after the last record is kept for a RECORD_WRAP or RECORD_MOVE, and the next stays empty.
	SPARE_WORDS = 2,
	MAX_RECORD_WORDS = RECORD_MAX_BODY_BYTES / 8 + 2,
};

/// Where records go once nobody reads them. Threads share it, since its contents do not matter.
static union {
	struct ring ring;
	char room[sizeof(struct ring) + MAX_RECORD_WORDS * sizeof(uint64_t)];
} discard;

static void use_ring(struct thread *self, struct ring *ring, uint32_t index)
{
	self->ring = ring;
	self->ring_index = index;
	self->cursor = self->limit = ring->words;
}

bool writer_open(struct thread *self)
{
	uint32_t index;
	struct ring *ring = channel_take_ring(FIRST_SMALL_RING, RING_COUNT, &index);
	if (!ring)
		return false;
	use_ring(self, ring, index);
	self->sole_writer = NOT_SOLE_WRITER;
	channel_announce_ring(index);
	return true;
}

void writer_resume(struct thread *self)
{
	uint32_t head = self->ring == &discard.ring ? 0 : self->ring->head;
	self->cursor = self->limit = self->ring->words + head % ring_word_count(self->ring_index);
}

void writer_close(struct thread *self)
{
	struct ring *ring = self->ring;
	self->ring = NULL;
	self->is_disconnected = false;
	if (ring && ring != &discard.ring)
		SYSTEM(munmap, ring, ring_bytes(self->ring_index));
}

void writer_disconnect(struct thread *other)
{
	if (other->ring && other->ring != &discard.ring && !other->is_disconnected)
		SYSTEM(mmap, other->ring, ring_bytes(other->ring_index), PROT_READ | PROT_WRITE,
		       MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0);
	other->is_disconnected = true;
}

void writer_discard(struct thread *self)
{
	use_ring(self, &discard.ring, self->ring_index);
}

bool writer_is_discarding(const struct thread *self)
{
	return self->ring == &discard.ring;
}

static bool move_ring(struct thread *self)
{
	uint32_t old_index = self->ring_index, index;
	struct ring *old = self->ring;
	struct ring *ring =
		old_index < FIRST_SMALL_RING
			? channel_take_ring(0, agent.settings.large_ring_count % (LARGE_RING_COUNT + 1),
					    &index)
			: channel_take_ring(FIRST_MEDIUM_RING, FIRST_SMALL_RING, &index);
	if (!ring)
		return false;
	*self->cursor = record_word(RECORD_MOVE, index);
	writer_publish(self, self->cursor + 1);
	use_ring(self, ring, index);
	SYSTEM(munmap, old, ring_bytes(old_index));
	return true;
}

/// A child inherits no ring, so no signal handler may fork while the thread has two.
static bool move_to_larger_ring(struct thread *self)
{
	if (self->ring_index < FIRST_MEDIUM_RING)
		return false;
	uint64_t mask = nolibc_block_signals();
	bool moved = self->ring != &discard.ring && move_ring(self);
	nolibc_restore_signals(mask);
	return moved;
}

static void wait_for_reader(struct thread *self, uint32_t tail)
{
	self->ring->waiting = true;
	channel_wait_for_room(&self->ring->tail, tail);
}

/// Lets the thread go without stamps until another one writes. Each claim that does not last for a batch
/// costs every busy thread two cache misses, so the next one then comes later, the more so the more cores
/// there are.
static void claim_sole_writer(struct thread *self)
{
	uint32_t mine = self->ring_index + 1,
		 seen = atomic_load_explicit(agent.sole_writer, memory_order_relaxed);
	if ((seen & SOLE_WRITER_RING_MASK) == mine) {
		self->claim_pause = self->unclaimed_batches = 0;
	} else if (!seen && self->unclaimed_batches++ >= self->claim_pause) {
		self->unclaimed_batches = 0;
		// There are two large rings for each core.
		if (2U * self->claim_pause + 1 < agent.settings.large_ring_count % (LARGE_RING_COUNT + 1))
			self->claim_pause = (uint8_t)(2 * self->claim_pause + 1);
		atomic_compare_exchange_strong(agent.sole_writer, &seen, mine);
	}
}

uint64_t *writer_make_room(struct thread *self, size_t words)
{
	struct control *control = agent.control;
	self->sole_writer = NOT_SOLE_WRITER;
	// A claim lasts until the next round, and the times of a quiet program would be off by that much.
	bool is_quiet = control->is_sleeping;
	if (is_quiet && atomic_exchange(&control->is_sleeping, false))
		control_ring_doorbell(control);

	while (self->ring != &discard.ring && !control->abandoned && !control_collector_died(control)) {
		struct ring *ring = self->ring;
		uint32_t size = ring_word_count(self->ring_index),
			 head = (uint32_t)(self->cursor - ring->words);
		uint32_t tail = atomic_load_explicit(&ring->tail, memory_order_acquire);
		if (tail >= size)
			break;
		uint32_t unread = head >= tail ? head - tail : head + size - tail;
		uint32_t room = (head >= tail ? size : tail) - head;
		if (unread > size / 2 && room >= SPARE_WORDS && move_to_larger_ring(self))
			continue;

		if (room >= words + SPARE_WORDS) {
			size_t batch = words + BATCH_WORDS;
			self->limit =
				self->cursor + (room - SPARE_WORDS < batch ? room - SPARE_WORDS : batch);
			if (unread > size / 2 && unread <= size / 2 + MAX_RECORD_WORDS + BATCH_WORDS)
				control_ring_doorbell(control);
			if (!is_quiet)
				claim_sole_writer(self);
			return self->cursor;
		}
		if (head >= tail && tail > 0) {
			*self->cursor = RECORD_WRAP;
			writer_publish(self, ring->words);
		} else {
			wait_for_reader(self, tail);
		}
	}
	if (self->ring != &discard.ring) {
		control->abandoned = true;
		agent_stop();
		writer_close(self);
	}
	writer_discard(self);
	return self->cursor;
}

void writer_put(struct thread *self, enum record_type type, const void *body, size_t bytes)
{
	self->sole_writer = NOT_SOLE_WRITER; // These are rare, and their times are shown.
	memcpy(writer_begin(self, bytes), body, bytes);
	writer_end(self, type, bytes);
}

bool writer_send(enum record_type type, const void *body, size_t bytes)
{
	struct thread *self = thread_enter();
	if (self)
		writer_put(self, type, body, bytes);
	thread_leave(self);
	return self;
}

void writer_blind_spot(struct thread *self, enum blind_spot kind, uintptr_t address)
{
	writer_put(self, RECORD_BLIND_SPOT, &(struct blind_spot_record){ address, kind },
		   sizeof(struct blind_spot_record));
}

bool writer_send_blind_spot(enum blind_spot kind)
{
	struct blind_spot_record record = { .kind = kind };
	return writer_send(RECORD_BLIND_SPOT, &record, sizeof record);
}

void writer_sync(struct thread *self, enum sync_reason reason)
{
	struct sync_record record = { ++self->last_ticket, reason };
	writer_put(self, RECORD_SYNC, &record, sizeof record);
	for (uint32_t seen; self->ring != &discard.ring && (seen = self->ring->answered) != record.ticket;)
		if (!channel_wait(&self->ring->answered, seen))
			return;
}
