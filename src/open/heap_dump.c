/// Scales the sampled figures of a heap dump, and says what the dump does not have.
#include "open/heap_dump.h"

#include "base/units.h"

#include <math.h>

struct import heap_dump_start(void)
{
	struct import import = import_start();
	import.profile->resources.items[RESOURCE_HEAP].missing =
		MISSING_PEAK | MISSING_UNFREED | MISSING_TEMPORARY | MISSING_HISTORY;
	return import;
}

struct amount heap_dump_scale(struct amount sampled, uint64_t sample_bytes)
{
	if (sample_bytes <= 1 || !sampled.count || !sampled.bytes)
		return sampled;
	double chance = -expm1(-(double)sampled.bytes / (double)sampled.count / (double)sample_bytes);
	return (struct amount){ saturate_u64((double)sampled.count / chance + 0.5),
				saturate_u64((double)sampled.bytes / chance + 0.5) };
}

void heap_dump_add(struct import *import, uint32_t site, struct amount in_use, struct amount allocated)
{
	amount_add(&import->profile->sites.items[site].unfreed, in_use);
	amount_add(&import->profile->sites.items[site].allocated, allocated);
}

/// A block that is sampled with the chance p adds a variance of its size times (1 - p) / p for each byte.
static void mark_estimate(struct site *site, uint64_t sample_bytes)
{
	struct amount seen = site->allocated;
	double size = seen.count ? GREATER((double)seen.bytes / (double)seen.count, 1) : 1;
	site->flags |= SITE_ESTIMATED;
	site->spread_bytes = (uint32_t)fmin(size / expm1(size / (double)sample_bytes), UINT32_MAX);
}

struct profile *heap_dump_finish(struct import *import, const char *kind, uint64_t sample_bytes,
				 unsigned missing)
{
	struct profile *profile = import->profile;
	profile->run.sample_bytes = sample_bytes > 1 ? sample_bytes : 0;
	ROWS_EACH(site, &profile->sites) {
		if (missing & MISSING_ALLOCATED) // The mean size of a site's blocks is taken from there.
			site->allocated = site->unfreed;
		if (profile->run.sample_bytes)
			mark_estimate(site, sample_bytes);
	}
	profile->resources.items[RESOURCE_HEAP].missing |= (uint8_t)missing;
	import_set_duration(import, profile->run.duration_ns);
	profile_note(profile, "format", 0, "This is %s. It has no peak and no history%s.", kind,
		     missing & MISSING_ALLOCATED ? ", and nothing of the blocks that were freed" : "");
	return import_finish(import);
}
