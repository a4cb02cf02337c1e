#include "account/ranges.h"

#include "base/memory.h"

#include <string.h>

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
	ARRAY(struct range) ranges; ///< The highest first, since the kernel hands out addresses downwards.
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
		array_free(&space->ranges[i]->ranges);
		array_free(&space->ranges[i]->moves);
		free(TAKE(space->ranges[i]));
	}
}

static void list_range(void *context, uint64_t address, struct block block)
{
	struct range_index *known = context;
	array_add(&known->ranges, { address, address + block.size });
}

static int compare_downwards(const void *left, const void *right)
{
	return COMPARE(((const struct range *)right)->start, ((const struct range *)left)->start);
}

/// The first range that starts below `address`.
static size_t first_below(const struct range_index *known, uint64_t address)
{
	size_t low = 0, high = known->ranges.count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (known->ranges.items[middle].start < address)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

static void insert_range(struct range_index *known, size_t index, struct range range)
{
	array_extend(&known->ranges, 1);
	struct range *at = &known->ranges.items[index];
	memmove(at + 1, at, (known->ranges.count - 1 - index) * sizeof *at);
	*at = range;
}

static void keep_piece(const struct change *change, size_t index, struct range piece, struct block block)
{
	struct block replaced;
	block.size = piece.end - piece.start;
	insert_range(change->index, index, piece);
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

/// Takes the addresses of `gap` out of the ranges that are no later than it.
static void cut(const struct change *change, struct range gap)
{
	struct range_index *known = change->index;
	size_t index = first_below(known, gap.end);
	while (gap.start < gap.end && index < known->ranges.count &&
	       known->ranges.items[index].end > gap.start) {
		struct range *at = &known->ranges.items[index], range = *at;
		struct block block;
		if (range.serial > gap.serial || !live_table_take(change->table, range.start, &block)) {
			index++;
			continue;
		}
		memmove(at, at + 1, (--known->ranges.count - index) * sizeof *at);
		if (!block_is_inherited(change->actor.space, block))
			block_log(change->actor,
				  (struct log_event){ LOG_RELEASE, .resource = (uint16_t)change->resource,
						      .id = range.start });
		size_t first = index;
		if (range.end > gap.end)
			keep_piece(change, index++, (struct range){ gap.end, range.end, range.serial },
				   block);
		if (range.start < gap.start)
			keep_piece(change, index++, (struct range){ range.start, gap.start, range.serial },
				   block);
		enter_loss(change, block, LESSER(range.end, gap.end) - GREATER(range.start, gap.start),
			   (unsigned)(index - first));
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
	insert_range(change->index, first_below(change->index, range.start), range);
	block_allocated(change->actor, change->resource, range.start, range.end - range.start, site);
}

static text_id entry_at(const struct change *change, uint64_t address)
{
	const struct accounts *accounts = change->actor.accounts;
	size_t index = first_below(change->index, address + 1);
	struct block block;
	if (index == change->index->ranges.count || change->index->ranges.items[index].end <= address ||
	    !live_table_find(change->table, change->index->ranges.items[index].start, &block))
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
		array_sort(&change.index->ranges, compare_downwards);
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
