#include "collect/accounts/blocks.h"

#include "base/memory.h"

struct live_table *image_new_table(struct image *image, unsigned resource)
{
	return image->tables[resource] = NEW(struct live_table);
}

void block_contradicted(struct actor actor, unsigned resource, uint64_t id, struct block old)
{
	// After a fork that was not announced, the child was given blocks that its parent made later.
	if (block_is_inherited(actor.image, old))
		return;
	actor.image->contradiction_count++;
	block_release(actor, resource, id, old);
	block_record_free(actor, resource, id, old);
}

struct sweep {
	struct actor actor;
	unsigned resource;
	struct lifetime_log *log;
};

static void sweep_tables(struct sweep sweep, live_visitor *visit)
{
	const struct image *image = sweep.actor.image;
	for (sweep.resource = 0; sweep.resource < MAX_RESOURCES; sweep.resource++) {
		const struct live_table *table =
			sweep.resource == RESOURCE_HEAP ? &image->heap : image->tables[sweep.resource];
		if (table)
			live_table_each(table, image->born_us, visit, &sweep);
	}
}

static void release_block(void *context, uint64_t id, struct block block)
{
	const struct sweep *sweep = context;
	block_release(sweep->actor, sweep->resource, id, block);
}

static void hold_block(void *context, uint64_t id, struct block block)
{
	const struct sweep *sweep = context;
	block_hold(sweep->actor, sweep->resource, id, block);
}

void image_begin_exit(struct accounts *accounts, struct image *image)
{
	if (image->is_exiting)
		return;
	sweep_tables((struct sweep){ { accounts, image } }, release_block);
	image->is_exiting = true;
	image->last_slot = accounts->clock.slot;
	block_log((struct actor){ accounts, image }, (struct log_event){ LOG_END });
}

void image_cancel_exit(struct accounts *accounts, struct image *image)
{
	if (!image->is_exiting)
		return;
	image->is_exiting = false;
	block_log((struct actor){ accounts, image }, (struct log_event){ LOG_RETURN });
	sweep_tables((struct sweep){ { accounts, image } }, hold_block);
}

static void log_block(void *context, uint64_t id, struct block block)
{
	const struct sweep *sweep = context;
	const struct accounts *accounts = sweep->actor.accounts;
	const struct image *image = sweep->actor.image;
	union lifetime_key key =
		lifetime_key_of(block, &accounts->clock, image->is_exiting ? FATE_UNFREED : FATE_LIVE, false);
	if (image->is_exiting)
		key.died = GREATER(image->last_slot, (uint32_t)key.born) & ((1 << SLOT_BITS) - 1);
	lifetime_log_add(sweep->log, key, accounts_weigh(&accounts->sites[block.site], id, block));
}

void image_log_unfreed(const struct accounts *accounts, const struct image *image, struct lifetime_log *log)
{
	sweep_tables((struct sweep){ { (struct accounts *)accounts, (struct image *)image }, .log = log },
		     log_block);
}
