/// Reads one thread's ring. Nothing in it is trusted: each word is read once, and checked before use.
#pragma once

#include "account/blocks.h"
#include "collect/intake/intake.h"

struct reader {
	struct ring *ring;
	uint32_t ring_index;
	uint32_t cursor, head; ///< In words. `head` is as of the start of the round.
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
/// From now on, the ring's records are those of the thread in this row.
void reader_set_thread(struct reader *reader, uint32_t row);
void reader_renumber(struct reader *reader, const struct renumbering *numbers);

/// The stack that the thread sent last.
static inline uint32_t reader_node(const struct reader *reader)
{
	return reader->path.items[reader->path.count - 1];
}

static inline struct waiting_thread reader_thread(const struct reader *reader)
{
	return (struct waiting_thread){ reader->ring, reader->image->number };
}
