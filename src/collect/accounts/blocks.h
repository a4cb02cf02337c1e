/// The birth and death of one block of any resource: the live table and the books, kept in step.
#pragma once

#include "collect/accounts/accounts.h"
#include "collect/process_tree.h"

/// Who acts: one thread of one image.
struct actor {
	struct accounts *accounts;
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
	if (actor.accounts->log_writer)
		log_writer_add(actor.accounts->log_writer, actor.image, event);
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
	struct site_account *account = &actor.accounts->sites[block.site];
	if (__builtin_expect(!actor.image->is_exiting, 1))
		accounts_hold(actor.accounts, resource, account, &actor.image->process->heap,
			      accounts_weigh(account, id, block));
}

ALWAYS_INLINE void block_release(struct actor actor, unsigned resource, uint64_t id, struct block block)
{
	struct site_account *account = &actor.accounts->sites[block.site];
	if (__builtin_expect(!actor.image->is_exiting, 1))
		accounts_release(actor.accounts, resource, account, &actor.image->process->heap,
				 accounts_weigh(account, id, block));
}

/// All of a birth but the table.
ALWAYS_INLINE void block_count_allocation(struct actor actor, unsigned resource, uint64_t id,
					  struct block block)
{
	struct site_account *account = &actor.accounts->sites[block.site];
	struct amount amount = accounts_weigh(account, id, block);
	if (resource != RESOURCE_HEAP)
		block_log(actor, (struct log_event){ LOG_ALLOCATE, .id = id, .size = block.size,
						     .site = block.site });
	if (__builtin_expect(account->sample_bytes != 0, 0))
		accounts_add_variance(actor.accounts, block);
	if (resource == RESOURCE_HEAP) {
		actor.accounts->chart.current.calls += amount.count;
		actor.accounts->chart.current.allocated_bytes += amount.bytes;
	}
	// After a sample, the thread's next allocation is usually not recorded, so the sample may not be its
	// latest.
	actor.accounts->threads.items[actor.thread].latest[resource] = account->sample_bytes ? 0 : id + 1;
	if (__builtin_expect(!actor.image->is_exiting, 1))
		accounts_hold(actor.accounts, resource, account, &actor.image->process->heap, amount);
}

/// `thread` is the one that allocated it.
ALWAYS_INLINE union lifetime_key block_lifetime(struct actor actor, unsigned resource, uint64_t id,
						struct block block, uint32_t thread)
{
	bool temporary = actor.accounts->threads.items[thread].latest[resource] == id + 1;
	return lifetime_key_of(block, &actor.accounts->clock, temporary ? FATE_TEMPORARY : FATE_FREED,
			       thread != actor.thread);
}

/// Enters the death of a block that has been taken from the table and released.
ALWAYS_INLINE void block_record_free(struct actor actor, unsigned resource, uint64_t id, struct block block)
{
	const struct site_account *account = &actor.accounts->sites[block.site];
	if (resource != RESOURCE_HEAP)
		block_log(actor, (struct log_event){ LOG_RELEASE, .resource = (uint16_t)resource, .id = id });
	lifetime_log_add(&actor.accounts->freed, block_lifetime(actor, resource, id, block, account->thread),
			 accounts_weigh(account, id, block));
}

ALWAYS_INLINE struct block block_born_now(const struct accounts *accounts, uint64_t size, uint32_t site)
{
	return (struct block){ size & BLOCK_MAX_BYTES, accounts->clock.now_us, site, accounts->clock.slot };
}

ALWAYS_INLINE struct block block_allocated(struct actor actor, unsigned resource, uint64_t id, uint64_t size,
					   uint32_t site)
{
	struct block block = block_born_now(actor.accounts, size, site), old;
	if (live_table_put(image_table(actor.image, resource), id, block, &old))
		block_contradicted(actor, resource, id, old);
	block_count_allocation(actor, resource, id, block);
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
		block_record_free(actor, resource, id, block);
	}
	return true;
}

/// Takes the image's blocks out of what is live, or puts them back after an exec that failed.
/// In between, its threads may still allocate and free, but nothing of it counts towards a peak.
void image_begin_exit(struct accounts *accounts, struct image *image);
void image_cancel_exit(struct accounts *accounts, struct image *image);
/// Enters the image's blocks in `log` as unfreed or, if it has not left, as still live.
void image_log_unfreed(const struct accounts *accounts, const struct image *image, struct lifetime_log *log);
