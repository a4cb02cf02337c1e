/// The rules for allocating, freeing and resizing one block of any resource. They keep the live tables and
/// the accounts in step.
#pragma once

#include "account/address_space.h"

/// The thread that an event comes from.
struct actor {
	struct accounts *accounts;
	struct address_space *space;
	uint32_t thread; ///< Its row; 0 for an event of the whole process.
};

struct live_table *space_new_table(struct address_space *space, unsigned resource);
/// Counts as freed a block that was still in the table when its address was given out again.
void block_contradicted(struct actor actor, unsigned resource, uint64_t id, struct block old);

/// Adds an event of the actor to the log, if there is one. batch.c logs the heap's allocations and frees.
ALWAYS_INLINE void block_log(struct actor actor, struct log_event event)
{
	event.thread = actor.thread;
	const struct accounts_observers *observers = &actor.accounts->observers;
	if (observers->log)
		observers->log(observers->log_context, actor.space, event);
}

ALWAYS_INLINE struct live_table *space_table(struct address_space *space, unsigned resource)
{
	if (resource == RESOURCE_HEAP)
		return &space->heap;
	return space->tables[resource] ? space->tables[resource] : space_new_table(space, resource);
}

ALWAYS_INLINE bool block_is_inherited(const struct address_space *space, struct block block)
{
	return __builtin_expect(block.born_us < space->born_us, 0);
}

ALWAYS_INLINE void block_hold(struct actor actor, unsigned resource, uint64_t id, struct block block)
{
	struct site_account *account = &actor.accounts->sites[block.site];
	if (__builtin_expect(!actor.space->is_exiting, 1))
		accounts_hold(actor.accounts, resource, account, &actor.space->process->heap,
			      accounts_weigh(account, id, block));
}

ALWAYS_INLINE void block_release(struct actor actor, unsigned resource, uint64_t id, struct block block)
{
	struct site_account *account = &actor.accounts->sites[block.site];
	if (__builtin_expect(!actor.space->is_exiting, 1))
		accounts_release(actor.accounts, resource, account, &actor.space->process->heap,
				 accounts_weigh(account, id, block));
}

/// All of an allocation but the change to the live table.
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
	if (__builtin_expect(!actor.space->is_exiting, 1))
		accounts_hold(actor.accounts, resource, account, &actor.space->process->heap, amount);
}

/// Describes a block that is being freed. `thread` is the one that allocated it.
ALWAYS_INLINE union lifetime_key block_lifetime(struct actor actor, unsigned resource, uint64_t id,
						struct block block, uint32_t thread)
{
	bool temporary = actor.accounts->threads.items[thread].latest[resource] == id + 1;
	return lifetime_key_of(block, &actor.accounts->clock, temporary ? FATE_TEMPORARY : FATE_FREED,
			       thread != actor.thread);
}

/// Enters the lifetime of a block that has been taken from the table and released.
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
	if (live_table_put(space_table(actor.space, resource), id, block, &old))
		block_contradicted(actor, resource, id, old);
	block_count_allocation(actor, resource, id, block);
	return block;
}

/// False for a block that is not known.
ALWAYS_INLINE bool block_freed(struct actor actor, unsigned resource, uint64_t id)
{
	struct block block;
	if (!live_table_take(space_table(actor.space, resource), id, &block))
		return false;
	if (!block_is_inherited(actor.space, block)) {
		block_release(actor, resource, id, block);
		block_record_free(actor, resource, id, block);
	}
	return true;
}

/// Ends the thread's `realloc`, which gave this block.
void block_finish_resize(struct actor actor, uint64_t address, struct block block);
/// Ends a `realloc` that freed the old block and gave none that is recorded, or that its thread will never
/// finish.
void block_abandon_resize(struct actor actor);
/// Ends a `realloc` that failed, so that the old block is live again.
void block_undo_resize(struct actor actor);

/// `old` has been taken from the table. It counts as freed once the `realloc` is known to have succeeded.
static inline void block_begin_resize(struct actor actor, uint64_t address, struct block old)
{
	struct thread_account *thread = &actor.accounts->threads.items[actor.thread];
	if (thread->resizing.site)
		block_abandon_resize(actor);
	thread->resizing = old;
	thread->resizing_address = address;
	thread->is_resizing_inherited = block_is_inherited(actor.space, old);
}
