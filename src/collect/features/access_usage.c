/// --access: adds up by site the bytes that were read and written in each block.
#include "base/macros.h"
#include "collect/core/feature.h"
#include "wire/access.h"

struct usages {
	ARRAY(struct usage) by_site;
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

static void read_tally(const struct incoming_record *in)
{
	const struct access_tally *tally = in->body;
	const struct image *image = in->image;
	struct block block;
	if (image->space->is_exiting || !live_table_find(&image->space->heap, tally->start, &block) ||
	    block.born_us < image->space->born_us)
		return;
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
	usage_add(usage_of(in->state, block.site), &usage);
}

static void renumber(void *state, const struct renumbering *numbers)
{
	struct usages *usages = state, old = *usages;
	*usages = (struct usages){ 0 };
	ARRAY_EACH(usage, &old.by_site)
		if (usage->watched.count)
			usage_add(usage_of(usages, numbers->sites[usage->site]), usage);
	array_free(&old.by_site);
}

static void save(void *state, struct profile *profile)
{
	ARRAY_EACH(usage, &((struct usages *)state)->by_site)
		if (usage->watched.count)
			array_add(&profile->usages, *usage);
	if (!profile->usages.count)
		profile_note(profile, "access", 0,
			     "--access counted nothing. It needs code that was compiled and linked with the "
			     "flags that "
			     "'heaptally access-flags' prints.");
}

const struct feature access_usage_feature = {
	.state_bytes = sizeof(struct usages),
	.is_wanted = is_wanted,
	.records =
		(const struct record_handler[]){ { RECORD_ACCESS, read_tally, sizeof(struct access_tally) },
						 { 0 } },
	.renumber = renumber,
	.save = save,
	.free = drop_array,
};
