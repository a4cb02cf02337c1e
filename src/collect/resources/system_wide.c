#include "collect/resources/system_wide.h"

#include "base/memory.h"
#include "collect/resources/holdings.h"
#include "collect/state.h"
#include "wire/resource_records.h"

struct actor system_wide_actor(struct collector *collector, struct actor actor, unsigned resource)
{
	if (!(collector->resource_types.traits[resource] & RESOURCE_SYSTEM_WIDE))
		return actor;
	if (!collector->family.system) {
		collector->family.system = NEW(struct image);
		collector->family.system->member = NEW(struct member);
	}
	actor.image = collector->family.system;
	return actor;
}

static bool is_anchored_in(const struct image *image, const struct holding *anchor)
{
	size_t count;
	for (const struct holding *holding = holdings_all(image, &count); count--; holding++)
		if (holding->anchor_resource == anchor->resource && holding->anchor_id == anchor->id)
			return true;
	return false;
}

static bool is_in_use(const struct family *family, const struct holding *anchor)
{
	ARRAY_EACH(image, &family->images)
		if (is_anchored_in(*image, anchor))
			return true;
	ARRAY_EACH(bequest, &family->bequests)
		if (is_anchored_in(bequest->tables, anchor))
			return true;
	return false;
}

void system_wide_sweep(struct collector *collector, uint32_t thread)
{
	struct image *system = collector->family.system;
	size_t count = 0;
	const struct holding *holdings = system ? holdings_all(system, &count) : NULL;
	while (count--) {
		struct holding holding = holdings[count];
		if (holding.reference_count || is_in_use(&collector->family, &holding))
			continue;
		block_freed((struct actor){ collector->books, system, thread }, holding.resource, holding.id);
		holdings_remove(system, holding.resource, holding.id);
	}
}
