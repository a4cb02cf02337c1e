/// Reads one thread's ring. Nothing in it is trusted: each word is read once, and checked before use.
#pragma once

#include "account/blocks.h"
#include "collect/intake/intake.h"

struct reader {
	struct ring *ring;
	uint32_t ring_index;
	uint32_t cursor, head; ///< In words. `head` is as of the start of the round.
	uint32_t lap_end; ///< The ring's last word, in which no record ends.
	uint32_t released; ///< The `tail` that the thread has been told.
	uint64_t stamp; ///< Of the record at the cursor.
	uint64_t event_count; ///< In this round.
	struct image *image;
	struct actor actor;
	uint32_t context; ///< Of the sites that the thread sends from now on.
	struct buffer context_names; ///< The thread's own part of its path.

	ARRAY(uint32_t) path; ///< The node at each depth of the thread's latest stack.
	/// The origins of the thread's sites that have no more than an entry point; 0 until needed.
	uint32_t origins[ENTRY_COUNT];
	uint32_t sites[SITE_SLOT_COUNT];
};

/// NULL if the ring cannot be mapped.
struct reader *reader_new(struct intake *intake, uint32_t ring_index);
/// With `recycle`, which needs certainty that its writer is gone, others may then take the ring.
void reader_free(struct intake *intake, struct reader *reader, bool recycle);

/// Looks for new records. False if there are none; otherwise `stamp` is that of the first.
bool reader_refresh(struct intake *intake, struct reader *reader);
/// Enters records, those of heap blocks only into the batch, until it has no more, or comes to a stamp above
/// `limit`. True in that case.
bool reader_run(struct intake *intake, struct reader *reader, uint64_t limit);
/// Enters a RECORD_SITE whose body has that many words, at least one. False if it is malformed.
bool reader_read_site(struct intake *intake, struct reader *reader, const uint64_t *body, size_t words);
/// Lets the thread reuse the space of what has been read.
void reader_release(struct reader *reader);
/// The same, if much has been read since the last time.
void reader_release_in_steps(struct reader *reader);
/// From now on, the ring's records are those of the thread in this row.
void reader_set_thread(struct reader *reader, uint32_t row);
void reader_renumber(struct reader *reader, const struct renumbering *numbers);

/// How far the words from the cursor on are written without a wrap. The word there can still be read.
static inline uint32_t reader_end(const struct reader *reader)
{
	return reader->head > reader->cursor ? reader->head : reader->lap_end;
}

/// The odd ones have a second word.
static inline bool record_is_heap_event(unsigned type)
{
	enum {
		TYPES = 1 << RECORD_ALLOC | 1 << RECORD_FREE | 1 << RECORD_RESIZING | 1 << RECORD_RESIZED
	};
	return type <= RECORD_RESIZED && TYPES >> type & 1;
}

/// If the next records are the reader's `stamp`, one heap event and another stamp, moves the event to the
/// batch and stops at the second stamp. Threads that run at once write little else. Whose turn is next, and
/// with which kind of event, is unpredictable, so this takes no branch on either.
static inline bool reader_take_stamped(struct intake *intake, struct reader *reader)
{
	const uint32_t cursor = reader->cursor;
	if (__builtin_expect(cursor + 4 > reader_end(reader), 0))
		return false;
	const uint64_t *at = reader->ring->words + cursor;
	uint64_t first = __atomic_load_n(at, __ATOMIC_RELAXED),
		 word = __atomic_load_n(at + 1, __ATOMIC_RELAXED);
	unsigned has_second = word % 2;
	uint64_t second = __atomic_load_n(at + 2, __ATOMIC_RELAXED) & -(uint64_t)has_second,
		 last = __atomic_load_n(at + 2 + has_second, __ATOMIC_RELAXED);
	uint32_t site = reader->sites[second % SITE_SLOT_COUNT];
	if (__builtin_expect(first != record_word(RECORD_STAMP, reader->stamp) ||
				     !record_is_heap_event(word & 0xff) || (last & 0xff) != RECORD_STAMP ||
				     has_second > site,
			     0))
		return false;
	__builtin_prefetch(at + 64);
	struct batch *batch = &intake->batch;
	batch_advance(batch, intake_stamp_us(intake, first >> 8));
	*batch->next++ = heap_event_now(&reader->actor, &intake->accounts->clock, word, second >> 16, site);
	reader->stamp = last >> 8;
	reader->cursor = cursor + 2 + has_second;
	reader->event_count++;
	if (__builtin_expect(batch->next == batch->limit, 0)) {
		batch_enter(batch);
		reader_release_in_steps(reader);
	}
	return true;
}

/// The stack that the thread sent last.
static inline uint32_t reader_node(const struct reader *reader)
{
	return reader->path.items[reader->path.count - 1];
}

static inline struct waiting_thread reader_thread(const struct reader *reader)
{
	return (struct waiting_thread){ reader->ring, reader->image->number };
}
