/// Adds, trims, splits and moves resources that are ranges of addresses, such as mappings.
#include "account/ranges.h"

#include "base/memory.h"

#include <search.h>

struct range {
	uint64_t start, end;
	uint64_t serial; ///< Later ranges have higher ones.
};

/// An `mremap` that has begun. It may fail, and if not, others may have its old addresses before we hear.
struct move {
	int32_t tid;
	struct range old;
	text_id entry; ///< 0 if the range is unknown.
};

/// Orders the blocks of the table, which knows their sites. A forked child builds its own from the table.
struct range_index {
	void *tree; ///< For tsearch(), of allocated ranges.
	ARRAY(struct move) moves;
	uint64_t last_serial;
};

struct change {
	struct actor actor;
	unsigned resource;
	struct range_index *index;
	struct live_table *table;
};

void ranges_free(struct address_space *space)
{
	for (size_t i = 0; i < MAX_RESOURCES; i++) {
		if (!space->ranges[i])
			continue;
		tdestroy(space->ranges[i]->tree, free);
		array_free(&space->ranges[i]->moves);
		free(TAKE(space->ranges[i]));
	}
}

/// Ranges that overlap are equal. Those in the tree never do.
static int compare_ranges(const void *a, const void *b)
{
	const struct range *left = a, *right = b;
	return left->end <= right->start ? -1 : left->start >= right->end;
}

/// Any range that has some of these addresses, or NULL.
static struct range *find_range(struct range_index *known, struct range addresses)
{
	struct range **found =
		addresses.start < addresses.end ? tfind(&addresses, &known->tree, compare_ranges) : NULL;
	return found ? *found : NULL;
}

static void insert_range(struct range_index *known, struct range range)
{
	struct range *copy = memory_copy(&range, sizeof range),
		     **place = tsearch(copy, &known->tree, compare_ranges);
	if (!place || *place != copy)
		free(copy);
}

static void list_range(void *context, uint64_t address, struct block block)
{
	insert_range(context, (struct range){ address, address + block.size });
}

static void keep_piece(const struct change *change, struct range piece, struct block block)
{
	struct block replaced;
	block.size = piece.end - piece.start;
	insert_range(change->index, piece);
	live_table_put(change->table, piece.start, block, &replaced);
	if (!block_is_inherited(change->actor.space, block))
		block_log(change->actor, (struct log_event){ LOG_ALLOCATE, .id = piece.start,
							     .size = block.size, .site = block.site });
}

/// Enters the loss of `bytes` from a block, of which `piece_count` pieces are left.
static void enter_loss(const struct change *change, struct block block, uint64_t bytes, unsigned piece_count)
{
	struct accounts *accounts = change->actor.accounts;
	struct address_space *space = change->actor.space;
	struct site_account *account = &accounts->sites[block.site];
	struct amount lost = { piece_count == 0, bytes };
	if (block_is_inherited(space, block))
		return;
	if (!space->is_exiting) {
		accounts_release(accounts, change->resource, account, &space->process->heap, lost);
		accounts_hold(accounts, change->resource, account, &space->process->heap,
			      (struct amount){ piece_count == 2 });
	}
	lifetime_log_add(
		&accounts->freed,
		lifetime_key_of(block, &accounts->clock, FATE_FREED, account->thread != change->actor.thread),
		lost);
}

/// Takes the addresses of `gap` out of one range that has some of them.
static void cut_one(const struct change *change, struct range *found, struct range gap)
{
	struct range range = *found;
	struct block block;
	if (range.serial > gap.serial || !live_table_take(change->table, range.start, &block))
		return;
	tdelete(found, &change->index->tree, compare_ranges);
	free(found);
	if (!block_is_inherited(change->actor.space, block))
		block_log(change->actor,
			  (struct log_event){ LOG_RELEASE, .resource = (uint16_t)change->resource,
					      .id = range.start });
	bool keeps_top = range.end > gap.end, keeps_bottom = range.start < gap.start;
	if (keeps_top)
		keep_piece(change, (struct range){ gap.end, range.end, range.serial }, block);
	if (keeps_bottom)
		keep_piece(change, (struct range){ range.start, gap.start, range.serial }, block);
	enter_loss(change, block, LESSER(range.end, gap.end) - GREATER(range.start, gap.start),
		   (unsigned)keeps_top + keeps_bottom);
}

/// Takes the addresses of `gap` out of the ranges that are no later than it, the highest first.
static void cut(const struct change *change, struct range gap)
{
	struct range rest = gap;
	for (struct range *highest; (highest = find_range(change->index, rest));) {
		for (struct range *above;
		     (above = find_range(change->index, (struct range){ highest->end, rest.end }));)
			highest = above;
		rest.end = highest->start;
		cut_one(change, highest, gap);
	}
}

static void add(const struct change *change, struct range range, uint32_t site, text_id entry)
{
	struct accounts *accounts = change->actor.accounts;
	struct origin origin = accounts->origins.items[accounts->sites[site].origin];
	origin.entry = entry;
	site = accounts_site(accounts, accounts->sites[site].node, accounts_origin(accounts, origin));
	range.serial = ++change->index->last_serial;
	cut(change, range);
	insert_range(change->index, range);
	block_allocated(change->actor, change->resource, range.start, range.end - range.start, site);
}

static text_id entry_at(const struct change *change, uint64_t address)
{
	const struct accounts *accounts = change->actor.accounts;
	const struct range *range = find_range(change->index, (struct range){ address, address + 1 });
	struct block block;
	if (!range || !live_table_find(change->table, range->start, &block))
		return 0;
	return accounts->origins.items[accounts->sites[block.site].origin].entry;
}

/// All zeroes if the thread has begun none.
static struct move take_move(struct range_index *known, int32_t tid)
{
	ARRAY_EACH(move, &known->moves) {
		if (move->tid != tid)
			continue;
		struct move found = *move;
		*move = known->moves.items[--known->moves.count];
		return found;
	}
	return (struct move){ 0 };
}

void ranges_change(struct actor actor, unsigned resource, struct range_change told)
{
	struct accounts *accounts = actor.accounts;
	int32_t tid = accounts->profile->threads.items[actor.thread].tid;
	uint32_t site = told.site;
	if (told.bytes > BLOCK_MAX_BYTES || told.start + told.bytes < told.start)
		return;
	struct change change = { actor, resource, actor.space->ranges[resource],
				 space_table(actor.space, resource) };
	if (!change.index) {
		change.index = actor.space->ranges[resource] = NEW(struct range_index);
		live_table_each(change.table, 0, list_range, change.index);
	}
	struct range range = { told.start, told.start + told.bytes, change.index->last_serial };
	bool can_add = site && told.bytes && accounts->site_count < accounts->site_capacity &&
		       accounts->origins.items[accounts->sites[site].origin].resource == resource;
	struct move move = told.action >= RANGE_MOVING ? take_move(change.index, tid) : (struct move){ 0 };

	if (told.action == RANGE_MOVING) {
		array_add(&change.index->moves, { tid, range, entry_at(&change, told.start) });
		return;
	}
	cut(&change, move.old);
	cut(&change, range);
	// A range keeps its kind when it moves. One that was not the program's does not become so.
	if (can_add && told.action == RANGE_MOVED && move.entry)
		add(&change, range, site, move.entry);
	else if (can_add && told.action == RANGE_MAP)
		add(&change, range, site, told.entry);
}
