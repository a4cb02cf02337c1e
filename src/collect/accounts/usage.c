#include "collect/accounts/usage.h"

#include "base/macros.h"

/// Until a profile is drawn up, the collector's table is indexed by site.
static struct usage *usage_of(struct profile *profile, uint32_t site)
{
	if (site >= profile->usages.count)
		array_extend(&profile->usages, site + 1 - profile->usages.count);
	profile->usages.items[site].site = site;
	return &profile->usages.items[site];
}

void usage_read(struct collector *collector, struct image *image, const struct access_tally *tally)
{
	struct block block;
	if (image->space->is_exiting || !live_table_find(&image->space->heap, tally->start, &block) ||
	    block.born_us < image->space->born_us)
		return;
	struct usage usage = { block.site, { 1, block.size }, tally->read_bytes, tally->written_bytes };
	if (tally->read_bytes || tally->written_bytes) {
		// The program's clock is that of the last round, so it lags.
		uint64_t now_us = collector->accounts->clock.now_us,
			 used_us = GREATER(tally->last_use_us, block.born_us);
		usage.idle_us = tally->is_resized ? 0 : now_us - LESSER(used_us, now_us);
		usage.idle_byte_ms = (uint64_t)((__uint128_t)usage.idle_us * block.size / 1000);
		if (!tally->read_bytes && !tally->is_resized)
			usage.unread = usage.watched;
	} else if (!tally->is_resized) {
		usage.untouched = usage.watched;
	}
	usage_add(usage_of(collector->profile, block.site), &usage);
}

void usage_renumber(struct collector *collector, const uint32_t *new_sites)
{
	struct profile *profile = collector->profile;
	SCOPED(array) __typeof__(profile->usages) old = profile->usages;
	profile->usages = (__typeof__(profile->usages)){ 0 };
	ARRAY_EACH(usage, &old)
		if (usage->watched.count)
			usage_add(usage_of(profile, new_sites[usage->site]), usage);
}

void usage_draw(const struct collector *collector, struct profile *profile)
{
	size_t count = 0;
	ARRAY_EACH(usage, &profile->usages)
		if (usage->watched.count)
			profile->usages.items[count++] = *usage;
	profile->usages.count = count;
	if (collector->settings.access && !count)
		profile_note(profile, "access", 0,
			     "--access counted nothing. It needs code that was compiled and linked with the "
			     "flags that "
			     "'heaptally access-flags' prints.");
}
