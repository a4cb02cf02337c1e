#include "collect/resources/mappings.h"

#include "base/memory.h"
#include "collect/state.h"
#include "profile/mappings.h"

#include <string.h>

_Static_assert((int)MAPPING_KIND_COUNT == LENGTH(mapping_entries), "each kind has an entry point");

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
struct mappings {
	ARRAY(struct range) ranges; ///< The highest first, since the kernel hands out addresses downwards.
	ARRAY(struct move) moves;
	uint64_t last_serial;
};

struct change {
	struct actor actor;
	unsigned resource;
	struct mappings *mappings;
	struct live_table *table;
};

unsigned mappings_resource(struct collector *collector)
{
	struct profile *profile = collector->profile;
	unsigned row = profile_mapping_resource(profile);
	if (row || profile->resources.count == MAX_RESOURCES)
		return row;
	return (unsigned)array_add(&profile->resources,
				   { .name = profile_intern(profile, MAPPING_NAME),
				     .description = profile_intern(profile, MAPPING_DESCRIPTION),
				     .sized = true });
}

text_id mappings_entry(struct collector *collector, enum mapping_kind kind)
{
	return profile_intern(collector->profile, mapping_entries[kind]);
}

void mappings_free(struct image *image)
{
	for (size_t i = 0; i < MAX_RESOURCES; i++) {
		if (!image->mappings[i])
			continue;
		array_free(&image->mappings[i]->ranges);
		array_free(&image->mappings[i]->moves);
		free(TAKE(image->mappings[i]));
	}
}

static void list_range(void *context, uint64_t address, struct block block)
{
	struct mappings *mappings = context;
	array_add(&mappings->ranges, { address, address + block.size });
}

static int compare_downwards(const void *left, const void *right)
{
	return COMPARE(((const struct range *)right)->start, ((const struct range *)left)->start);
}

/// The first range that starts below `address`.
static size_t first_below(const struct mappings *mappings, uint64_t address)
{
	size_t low = 0, high = mappings->ranges.count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (mappings->ranges.items[middle].start < address)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

static void insert_range(struct mappings *mappings, size_t index, struct range range)
{
	array_extend(&mappings->ranges, 1);
	struct range *at = &mappings->ranges.items[index];
	memmove(at + 1, at, (mappings->ranges.count - 1 - index) * sizeof *at);
	*at = range;
}

static void keep_piece(const struct change *change, size_t index, struct range piece, struct block block)
{
	struct block replaced;
	block.size = piece.end - piece.start;
	insert_range(change->mappings, index, piece);
	live_table_put(change->table, piece.start, block, &replaced);
	if (!block_is_inherited(change->actor.image, block))
		block_log(change->actor, (struct log_event){ LOG_ALLOCATE, .id = piece.start,
							     .size = block.size, .site = block.site });
}

/// Enters the loss of `bytes` from a block, of which `piece_count` pieces are left.
static void enter_loss(const struct change *change, struct block block, uint64_t bytes, unsigned piece_count)
{
	struct accounts *accounts = change->actor.accounts;
	struct image *image = change->actor.image;
	struct site_account *account = &accounts->sites[block.site];
	struct amount lost = { piece_count == 0, bytes };
	if (block_is_inherited(image, block))
		return;
	if (!image->is_exiting) {
		accounts_release(accounts, change->resource, account, &image->process->heap, lost);
		accounts_hold(accounts, change->resource, account, &image->process->heap,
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
	struct mappings *mappings = change->mappings;
	size_t index = first_below(mappings, gap.end);
	while (gap.start < gap.end && index < mappings->ranges.count &&
	       mappings->ranges.items[index].end > gap.start) {
		struct range *at = &mappings->ranges.items[index], range = *at;
		struct block block;
		if (range.serial > gap.serial || !live_table_take(change->table, range.start, &block)) {
			index++;
			continue;
		}
		memmove(at, at + 1, (--mappings->ranges.count - index) * sizeof *at);
		if (!block_is_inherited(change->actor.image, block))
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
	range.serial = ++change->mappings->last_serial;
	cut(change, range);
	insert_range(change->mappings, first_below(change->mappings, range.start), range);
	block_allocated(change->actor, change->resource, range.start, range.end - range.start, site);
}

static text_id entry_at(const struct change *change, uint64_t address)
{
	const struct accounts *accounts = change->actor.accounts;
	size_t index = first_below(change->mappings, address + 1);
	struct block block;
	if (index == change->mappings->ranges.count || change->mappings->ranges.items[index].end <= address ||
	    !live_table_find(change->table, change->mappings->ranges.items[index].start, &block))
		return 0;
	return accounts->origins.items[accounts->sites[block.site].origin].entry;
}

/// All zeroes if the thread has begun none.
static struct move take_move(struct mappings *mappings, int32_t tid)
{
	ARRAY_EACH(move, &mappings->moves) {
		if (move->tid != tid)
			continue;
		struct move found = *move;
		*move = mappings->moves.items[--mappings->moves.count];
		return found;
	}
	return (struct move){ 0 };
}

void mappings_change(struct collector *collector, struct actor actor, struct mapping_change told,
		     uint32_t site)
{
	mappings_change_in(collector, actor, mappings_resource(collector), told, site);
}

void mappings_change_in(struct collector *collector, struct actor actor, unsigned resource,
			struct mapping_change told, uint32_t site)
{
	int32_t tid = collector->profile->threads.items[actor.thread].tid;
	struct accounts *accounts = actor.accounts;
	if (!resource || actor.image->ended || told.kind >= MAPPING_KIND_COUNT ||
	    told.bytes > BLOCK_MAX_BYTES || told.start + told.bytes < told.start)
		return;
	struct change change = { actor, resource, actor.image->mappings[resource],
				 image_table(actor.image, resource) };
	if (!change.mappings) {
		change.mappings = actor.image->mappings[resource] = NEW(struct mappings);
		live_table_each(change.table, 0, list_range, change.mappings);
		array_sort(&change.mappings->ranges, compare_downwards);
	}
	struct range range = { told.start, told.start + told.bytes, change.mappings->last_serial };
	bool can_add = site && told.bytes && accounts->site_count < accounts->site_capacity &&
		       accounts->origins.items[accounts->sites[site].origin].resource == resource;
	struct move move =
		told.action >= MAPPING_MOVING ? take_move(change.mappings, tid) : (struct move){ 0 };

	if (told.action == MAPPING_MOVING) {
		array_add(&change.mappings->moves, { tid, range, entry_at(&change, told.start) });
		return;
	}
	cut(&change, move.old);
	cut(&change, range);
	// A range keeps its kind when it moves. One that was not the program's does not become so.
	if (can_add && told.action == MAPPING_MOVED && move.entry)
		add(&change, range, site, move.entry);
	else if (can_add && told.action == MAPPING_MAP)
		add(&change, range, site, mappings_entry(collector, told.kind));
}
