#include "collect/resources/system_wide.h"

#include "base/memory.h"
#include "collect/resources/live_resources.h"
#include "collect/state.h"
#include "wire/resource_records.h"

struct actor system_wide_actor(struct collector *collector, struct actor actor, unsigned resource)
{
	if (!(collector->resource_types.traits[resource] & RESOURCE_SYSTEM_WIDE))
		return actor;
	if (!collector->tree.system) {
		collector->tree.system = NEW(struct image);
		collector->tree.system->process = NEW(struct live_process);
	}
	actor.image = collector->tree.system;
	return actor;
}

static bool is_anchored_in(const struct image *image, const struct live_resource *anchor)
{
	size_t count;
	for (const struct live_resource *held = live_resources_all(image, &count); count--; held++)
		if (held->anchor_resource == anchor->resource && held->anchor_id == anchor->id)
			return true;
	return false;
}

static bool is_in_use(const struct process_tree *tree, const struct live_resource *anchor)
{
	ARRAY_EACH(image, &tree->images)
		if (is_anchored_in(*image, anchor))
			return true;
	ARRAY_EACH(fork_snapshot, &tree->fork_snapshots)
		if (is_anchored_in(fork_snapshot->tables, anchor))
			return true;
	return false;
}

void system_wide_sweep(struct collector *collector, uint32_t thread)
{
	struct image *system = collector->tree.system;
	size_t count = 0;
	const struct live_resource *live_resources = system ? live_resources_all(system, &count) : NULL;
	while (count--) {
		struct live_resource held = live_resources[count];
		if (held.reference_count || is_in_use(&collector->tree, &held))
			continue;
		block_freed((struct actor){ collector->accounts, system, thread }, held.resource, held.id);
		live_resources_remove(system, held.resource, held.id);
	}
}
