/// --access: adds up by site the bytes that were read and written in each block.
#include "base/macros.h"
#include "collect/core/feature.h"
#include "wire/access.h"

struct usages {
	ARRAY(struct usage) by_site;
};

struct access_counts {
	struct usages own;
	/// What forked children did with the blocks that they inherited. Here `watched` is the blocks that
	/// they used, and `unread` those of them that they only wrote.
	struct usages inherited;
};

static bool is_wanted(const struct collector_options *options)
{
	return options->recording.access;
}

static struct usage *usage_of(struct usages *usages, uint32_t site)
{
	if (site >= usages->by_site.count)
		array_extend(&usages->by_site, site + 1 - usages->by_site.count);
	usages->by_site.items[site].site = site;
	return &usages->by_site.items[site];
}

static void add_inherited(struct usages *usages, const struct access_tally *tally, struct block block)
{
	struct usage usage = { block.site, { 1, block.size }, tally->read_bytes, tally->written_bytes };
	if (!tally->read_bytes && !tally->is_resized)
		usage.unread = usage.watched;
	if (tally->read_bytes || tally->written_bytes)
		usage_add(usage_of(usages, block.site), &usage);
}

static void read_tally(const struct incoming_record *in)
{
	const struct access_tally *tally = in->body;
	const struct image *image = in->image;
	struct access_counts *counts = in->state;
	struct block block;
	if (image->space->is_exiting || !live_table_find(&image->space->heap, tally->start, &block))
		return;
	if (block.born_us < image->space->born_us) {
		add_inherited(&counts->inherited, tally, block);
		return;
	}
	struct usage usage = { block.site, { 1, block.size }, tally->read_bytes, tally->written_bytes };
	if (tally->read_bytes || tally->written_bytes) {
		// The program's clock is that of the last round, so it lags.
		uint64_t now_us = in->intake->accounts->clock.now_us,
			 used_us = GREATER(tally->last_use_us, block.born_us);
		usage.idle_us = tally->is_resized ? 0 : now_us - LESSER(used_us, now_us);
		usage.idle_byte_ms = (uint64_t)((__uint128_t)usage.idle_us * block.size / 1000);
		if (!tally->read_bytes && !tally->is_resized)
			usage.unread = usage.watched;
	} else if (!tally->is_resized) {
		usage.untouched = usage.watched;
	}
	usage_add(usage_of(&counts->own, block.site), &usage);
}

static void renumber_usages(struct usages *usages, const struct renumbering *numbers)
{
	struct usages old = *usages;
	*usages = (struct usages){ 0 };
	ARRAY_EACH(usage, &old.by_site)
		if (usage->watched.count)
			usage_add(usage_of(usages, numbers->sites[usage->site]), usage);
	array_free(&old.by_site);
}

static void renumber(void *state, const struct renumbering *numbers)
{
	struct access_counts *counts = state;
	renumber_usages(&counts->own, numbers);
	renumber_usages(&counts->inherited, numbers);
}

static struct amount amount_without(struct amount whole, struct amount part)
{
	return (struct amount){ whole.count - LESSER(whole.count, part.count),
				whole.bytes - LESSER(whole.bytes, part.bytes) };
}

/// It is unknown which of the site's blocks the children used, so no block that they may have is called
/// unused.
static void add_children(struct usage *usage, const struct usage *children)
{
	usage->read_bytes += children->read_bytes;
	usage->written_bytes += children->written_bytes;
	usage->unread = amount_without(usage->unread, amount_without(children->watched, children->unread));
	usage->untouched = amount_without(usage->untouched, children->watched);
}

static void save(void *state, struct profile *profile)
{
	const struct access_counts *counts = state;
	ARRAY_EACH(own, &counts->own.by_site) {
		if (!own->watched.count)
			continue;
		struct usage usage = *own;
		if (own->site < counts->inherited.by_site.count &&
		    counts->inherited.by_site.items[own->site].watched.count) {
			add_children(&usage, &counts->inherited.by_site.items[own->site]);
			profile_note(profile, "access_forks", 0,
				     "Which inherited blocks the forked children used. Their reads and "
				     "writes count, but at "
				     "those places too little may be called unread or untouched, and too "
				     "much idle.");
		}
		array_add(&profile->usages, usage);
	}
	if (!profile->usages.count)
		profile_note(profile, "access", 0,
			     "--access counted nothing. It needs code that was compiled and linked with the "
			     "flags that "
			     "'heaptally access-flags' prints.");
}

static void free_counts(void *state)
{
	struct access_counts *counts = state;
	array_free(&counts->own.by_site);
	array_free(&counts->inherited.by_site);
}

const struct feature access_usage_feature = {
	.state_bytes = sizeof(struct access_counts),
	.is_wanted = is_wanted,
	.records =
		(const struct record_handler[]){ { RECORD_ACCESS, read_tally, sizeof(struct access_tally) },
						 { 0 } },
	.renumber = renumber,
	.save = save,
	.free = free_counts,
};
