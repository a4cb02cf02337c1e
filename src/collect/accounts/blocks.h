/// The birth and death of one block of any resource: the live table and the books, kept in step.
#pragma once

#include "collect/accounts/books.h"
#include "collect/family.h"

/// Who acts: one thread of one image.
struct actor {
	struct books *books;
	struct image *image;
	uint32_t thread;
};

struct live_table *image_new_table(struct image *image, unsigned resource);
/// Enters the death of a block that was still in the table when its address was given out again.
void block_contradicted(struct actor actor, unsigned resource, uint64_t id, struct block old);

/// Adds an event of the actor to the log, if there is one. The heap's own go through stepwise.c.
ALWAYS_INLINE void block_log(struct actor actor, struct log_event event)
{
	event.thread = actor.thread;
	if (actor.books->journal)
		journal_add(actor.books->journal, actor.image, event);
}

ALWAYS_INLINE struct live_table *image_table(struct image *image, unsigned resource)
{
	if (resource == RESOURCE_HEAP)
		return &image->heap;
	return image->tables[resource] ? image->tables[resource] : image_new_table(image, resource);
}

ALWAYS_INLINE bool block_is_inherited(const struct image *image, struct block block)
{
	return __builtin_expect(block.born_us < image->born_us, 0);
}

ALWAYS_INLINE void block_hold(struct actor actor, unsigned resource, uint64_t id, struct block block)
{
	struct account *account = &actor.books->accounts[block.site];
	if (__builtin_expect(!actor.image->left, 1))
		books_hold(actor.books, resource, account, &actor.image->member->heap,
			   books_weigh(account, id, block));
}

ALWAYS_INLINE void block_release(struct actor actor, unsigned resource, uint64_t id, struct block block)
{
	struct account *account = &actor.books->accounts[block.site];
	if (__builtin_expect(!actor.image->left, 1))
		books_release(actor.books, resource, account, &actor.image->member->heap,
			      books_weigh(account, id, block));
}

/// The part of a birth that touches neither the table, the account nor what is live.
ALWAYS_INLINE void block_note_birth(struct actor actor, unsigned resource, uint64_t id, struct block block,
				    struct amount amount, bool is_sample)
{
	struct books *books = actor.books;
	if (__builtin_expect(is_sample, 0))
		books_add_variance(books, block);
	if (resource == RESOURCE_HEAP) {
		books->chart.current.calls += amount.count;
		books->chart.current.allocated_bytes += amount.bytes;
	}
	// After a sample, the next allocation is usually unseen. A RECORD_LATEST says if there was none.
	books->threads.items[actor.thread].latest[resource] = is_sample ? 0 : id + 1;
}

/// All of a birth but the table.
ALWAYS_INLINE void block_count_birth(struct actor actor, unsigned resource, uint64_t id, struct block block)
{
	struct account *account = &actor.books->accounts[block.site];
	struct amount amount = books_weigh(account, id, block);
	if (resource != RESOURCE_HEAP)
		block_log(actor, (struct log_event){ LOG_ALLOCATE, .id = id, .size = block.size,
						     .site = block.site });
	block_note_birth(actor, resource, id, block, amount, account->sample_bytes != 0);
	if (__builtin_expect(!actor.image->left, 1))
		books_hold(actor.books, resource, account, &actor.image->member->heap, amount);
}

/// `thread` is the one that allocated it.
ALWAYS_INLINE union death_key block_death(struct actor actor, unsigned resource, uint64_t id,
					  struct block block, uint32_t thread)
{
	bool temporary = actor.books->threads.items[thread].latest[resource] == id + 1;
	return death_key_of(block, &actor.books->calendar, temporary ? FATE_TEMPORARY : FATE_FREED,
			    thread != actor.thread);
}

/// Enters the death of a block that has been taken from the table and released.
ALWAYS_INLINE void block_bury(struct actor actor, unsigned resource, uint64_t id, struct block block)
{
	const struct account *account = &actor.books->accounts[block.site];
	if (resource != RESOURCE_HEAP)
		block_log(actor, (struct log_event){ LOG_RELEASE, .resource = (uint16_t)resource, .id = id });
	death_log_add(&actor.books->log, block_death(actor, resource, id, block, account->thread),
		      books_weigh(account, id, block));
}

ALWAYS_INLINE struct block block_born_now(const struct books *books, uint64_t size, uint32_t site)
{
	return (struct block){ size & BLOCK_MAX_BYTES, books->calendar.now_us, site, books->calendar.slot };
}

ALWAYS_INLINE struct block block_allocated(struct actor actor, unsigned resource, uint64_t id, uint64_t size,
					   uint32_t site)
{
	struct block block = block_born_now(actor.books, size, site), old;
	if (live_table_put(image_table(actor.image, resource), id, block, &old))
		block_contradicted(actor, resource, id, old);
	block_count_birth(actor, resource, id, block);
	return block;
}

/// False for a block that is not known.
ALWAYS_INLINE bool block_freed(struct actor actor, unsigned resource, uint64_t id)
{
	struct block block;
	if (!live_table_take(image_table(actor.image, resource), id, &block))
		return false;
	if (!block_is_inherited(actor.image, block)) {
		block_release(actor, resource, id, block);
		block_bury(actor, resource, id, block);
	}
	return true;
}

/// Takes the image's blocks out of what is live, or puts them back after an exec that failed.
/// In between, its threads may still allocate and free, but nothing of it counts towards a peak.
void image_leave(struct books *books, struct image *image);
void image_return(struct books *books, struct image *image);
/// Enters the image's blocks in `log` as unfreed or, if it has not left, as still live.
void image_log_remains(const struct books *books, const struct image *image, struct death_log *log);
