/// Applies a process's forks, execs and exit to its live blocks.
#include "account/address_space.h"

#include "account/blocks.h"
#include "account/live_resources.h"
#include "account/ranges.h"
#include "account/system_wide.h"
#include "account/unreleased.h"
#include "base/memory.h"

struct address_space *space_new(struct accounts *accounts, struct process_account *process)
{
	struct address_space *space = NEW(struct address_space);
	space->process = process;
	array_add(&accounts->spaces, space);
	return space;
}

static void free_tables(struct address_space *space)
{
	live_resources_free(space);
	ranges_free(space);
	live_table_free(&space->heap);
	for (struct live_table **table = space->tables; table < space->tables + MAX_RESOURCES; table++) {
		if (*table)
			live_table_free(*table);
		free(TAKE(*table));
	}
}

void space_free(struct accounts *accounts, struct address_space *space)
{
	array_remove(&accounts->spaces, space);
	free_tables(space);
	free(space);
}

void space_start(struct accounts *accounts, struct address_space *space)
{
	space->born_us = ++accounts->clock.now_us;
}

void space_inherit(struct address_space *child, struct address_space *parent)
{
	free_tables(child);
	live_resources_copy(parent, child);
	for (unsigned resource = 0; resource < MAX_RESOURCES; resource++)
		if (resource == RESOURCE_HEAP || parent->tables[resource])
			live_table_share(space_table(parent, resource), space_table(child, resource));
}

/// A visit to every block that an address space has not inherited.
struct sweep {
	struct actor actor;
	unsigned resource;
};

static void sweep_tables(struct sweep sweep, live_visitor *visit)
{
	const struct address_space *space = sweep.actor.space;
	for (sweep.resource = 0; sweep.resource < MAX_RESOURCES; sweep.resource++) {
		const struct live_table *table =
			sweep.resource == RESOURCE_HEAP ? &space->heap : space->tables[sweep.resource];
		if (table)
			live_table_each(table, space->born_us, visit, &sweep);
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

void space_begin_exit(struct accounts *accounts, struct address_space *space)
{
	if (space->is_exiting)
		return;
	sweep_tables((struct sweep){ { accounts, space } }, release_block);
	space->is_exiting = true;
	space->last_slot = accounts->clock.slot;
	block_log((struct actor){ accounts, space }, (struct log_event){ LOG_END });
}

void space_cancel_exit(struct accounts *accounts, struct address_space *space)
{
	if (!space->is_exiting)
		return;
	space->is_exiting = false;
	block_log((struct actor){ accounts, space }, (struct log_event){ LOG_RETURN });
	sweep_tables((struct sweep){ { accounts, space } }, hold_block);
}

static void log_block(void *context, uint64_t id, struct block block)
{
	const struct sweep *sweep = context;
	struct accounts *accounts = sweep->actor.accounts;
	const struct address_space *space = sweep->actor.space;
	union lifetime_key key =
		lifetime_key_of(block, &accounts->clock, space->is_exiting ? FATE_UNFREED : FATE_LIVE, false);
	if (space->is_exiting)
		key.died = GREATER(space->last_slot, (uint32_t)key.born) & ((1 << SLOT_BITS) - 1);
	lifetime_log_add(&accounts->freed, key, accounts_weigh(&accounts->sites[block.site], id, block));
}

void space_log_remaining(struct accounts *accounts, struct address_space *space)
{
	sweep_tables((struct sweep){ { accounts, space } }, log_block);
}

void space_end(struct accounts *accounts, struct address_space *space)
{
	space_begin_exit(accounts, space);
	space_log_remaining(accounts, space);
	accounts->profile->run.contradiction_count += space->contradiction_count;
	space->contradiction_count = 0;
	unreleased_list(accounts, space, accounts->profile);
	free_tables(space);
	system_wide_sweep(accounts, 0);
}
