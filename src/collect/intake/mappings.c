/// Applies reported calls of mmap, munmap, mremap and brk to the accounts.
#include "collect/intake/mappings.h"

#include "base/macros.h"
#include "profile/mappings.h"

_Static_assert((int)MAPPING_KIND_COUNT == LENGTH(mapping_entries), "each kind has an entry point");
_Static_assert((int)MAPPING_MAP == RANGE_MAP && (int)MAPPING_UNMAP == RANGE_UNMAP &&
		       (int)MAPPING_MOVING == RANGE_MOVING && (int)MAPPING_MOVED == RANGE_MOVED,
	       "the actions have the same numbers");

unsigned mappings_resource(struct profile *profile)
{
	unsigned row = profile_mapping_resource(profile);
	if (row || profile->resources.count == MAX_RESOURCES)
		return row;
	return (unsigned)array_add(&profile->resources,
				   { .name = profile_intern(profile, MAPPING_NAME),
				     .description = profile_intern(profile, MAPPING_DESCRIPTION),
				     .sized = true });
}

void mappings_change(struct actor actor, unsigned resource, struct mapping_change change, uint32_t site)
{
	if (resource && change.kind < MAPPING_KIND_COUNT)
		ranges_change(actor, resource,
			      (struct range_change){ change.action, change.start, change.bytes, site,
						     profile_intern(actor.accounts->profile,
								    mapping_entries[change.kind]) });
}
