/// Adds to an attached process's live table what a walk of its heap has found.
#include "collect/features/older_blocks.h"

#include "account/stack_limit.h"
#include "base/memory.h"
#include "wire/attach.h"

#include <string.h>

#define NOTE_KIND "attached"
#define UNSEEN_CALLS \
	"Calls through a pointer to malloc or free that was copied earlier are not seen, nor are those of " \
	"an " \
	"allocator inside a library that is opened after the attach."

enum {
	RANGES_PER_READ = 4096
};

void older_blocks_note_unknown(struct profile *profile)
{
	profile_note(
		profile, NOTE_KIND, 0,
		"Blocks from before the attach are unknown. The heap's figures count only what was allocated "
		"since, and \"unfreed\" is what of that was still live at the end. " UNSEEN_CALLS);
}

static struct note *find_note(struct profile *profile, const char *kind)
{
	ARRAY_EACH(note, &profile->notes)
		if (strcmp(profile_text(profile, note->kind), kind) == 0)
			return note;
	return NULL;
}

static void note_known(struct profile *profile, bool are_all_known)
{
	struct note *note = find_note(profile, NOTE_KIND);
	SCOPED(memory)
	char *text = string_format(
		"Who allocated the blocks under " OLDER_FRAME_NAME ". They count as allocated at the "
		"start, with the sizes that malloc gave them.%s " UNSEEN_CALLS,
		are_all_known ? "" : " The older blocks of another allocator than glibc's are unknown.");
	if (note)
		note->text = profile_intern(profile, text);
}

static uint32_t add_site(struct accounts *accounts, uint32_t thread)
{
	struct profile *profile = accounts->profile;
	uint32_t place = (uint32_t)array_add(&profile->places,
					     { .function = profile_intern(profile, OLDER_FRAME_NAME) });
	uint32_t frame = (uint32_t)array_add(&profile->frames, { .place = place, .kind = FRAME_SCRIPT });
	return accounts_site(
		accounts, trie_child(&accounts->trie, 0, frame),
		accounts_origin(accounts,
				(struct origin){ thread, .entry = profile_intern(profile, "malloc") }));
}

static void add_block(struct actor actor, uint32_t site, const struct older_range *range)
{
	struct block block = { range->bytes & BLOCK_MAX_BYTES, actor.space->born_us, site }, known;
	if (live_table_find(&actor.space->heap, range->start, &known))
		return;
	live_table_put(&actor.space->heap, range->start, block, &known);
	block_hold(actor, RESOURCE_HEAP, range->start, block);
}

/// The ledger knows an arena by the table's memory of where blocks have been, and this one may have none
/// left.
static void remember_heap(struct live_table *table, uint32_t site, const struct older_range *range)
{
	struct block block;
	uint64_t header = range->start + 24;
	if (!live_table_window(table, header) &&
	    !live_table_put(table, header, (struct block){ .site = site }, &block))
		live_table_take(table, header, &block);
}

void older_blocks_enter(struct intake *intake, struct image *image, int fd, struct address_ranges *pools)
{
	struct accounts *accounts = intake->accounts;
	if (stack_limit_is_reached(accounts))
		return;
	const struct actor actor = { accounts, image->space,
				     accounts_add_thread(accounts, &image->process->account, 0,
							 OLDER_FRAME_NAME) };
	const uint32_t site = add_site(accounts, actor.thread);
	// Without its hooks in the interpreter, the agent would never report that an object was freed.
	const bool sees_python = !find_note(accounts->profile, "python");
	bool are_all_known = false;
	SCOPED(memory) struct older_range *ranges = NEW_ARRAY(struct older_range, RANGES_PER_READ);
	for (ssize_t got; (got = read(fd, ranges, RANGES_PER_READ * sizeof *ranges)) > 0;) {
		for (const struct older_range *range = ranges; range < ranges + (size_t)got / sizeof *ranges;
		     range++) {
			if (range->kind == OLDER_BLOCK || (range->kind == OLDER_PYTHON_OBJECT && sees_python))
				add_block(actor, site, range);
			else if (range->kind == OLDER_POOL && sees_python)
				array_add(pools, { range->start, range->start + range->bytes });
			else if (range->kind == OLDER_HEAP)
				remember_heap(&image->space->heap, site, range);
			are_all_known |= range->kind == OLDER_ALL_KNOWN;
		}
		intake->control->heartbeat++; // The program may be waiting for room in a ring.
	}
	image->space->has_older_blocks = true;
	image->lacks_older_blocks = !are_all_known;
	note_known(accounts->profile, are_all_known);
}
