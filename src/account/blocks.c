/// Applies one allocation, free or resize to the live table and the accounts.
#include "account/blocks.h"

#include "base/memory.h"

struct live_table *space_new_table(struct address_space *space, unsigned resource)
{
	return space->tables[resource] = NEW(struct live_table);
}

void block_contradicted(struct actor actor, unsigned resource, uint64_t id, struct block old)
{
	// After a fork that was not announced, the child was given blocks that its parent made later.
	if (block_is_inherited(actor.space, old))
		return;
	// A free that was under way when an attach set its hooks is never reported.
	actor.space->contradiction_count +=
		!actor.space->has_older_blocks || old.born_us > actor.space->born_us;
	block_release(actor, resource, id, old);
	block_record_free(actor, resource, id, old);
}

/// Returns the old block, with a site of 0 if it is unknown or was inherited.
static struct block free_resized(struct actor actor, struct thread_account *thread)
{
	struct block old = thread->resizing;
	thread->resizing.site = 0;
	if (!old.site || thread->is_resizing_inherited)
		return (struct block){ 0 };
	block_record_free(actor, RESOURCE_HEAP, thread->resizing_address, old);
	return old;
}

void block_abandon_resize(struct actor actor)
{
	free_resized(actor, &actor.accounts->threads.items[actor.thread]);
}

void block_finish_resize(struct actor actor, uint64_t address, struct block block)
{
	struct thread_account *thread = &actor.accounts->threads.items[actor.thread];
	struct block old = free_resized(actor, thread);
	if (old.site)
		accounts_add_resize(actor.accounts, old, block, address != thread->resizing_address);
}

void block_undo_resize(struct actor actor)
{
	struct thread_account *thread = &actor.accounts->threads.items[actor.thread];
	struct block block = thread->resizing, replaced;
	thread->resizing.site = 0;
	if (!block.site)
		return;
	if (live_table_put(&actor.space->heap, thread->resizing_address, block, &replaced))
		block_contradicted(actor, RESOURCE_HEAP, thread->resizing_address, replaced);
	if (thread->is_resizing_inherited)
		return;
	block_hold(actor, RESOURCE_HEAP, thread->resizing_address, block);
	block_log(actor, (struct log_event){ LOG_RESTORE, .id = thread->resizing_address });
}
