/// Keeps the accounts of resources that belong to no process, such as shared memory segments.
#include "account/system_wide.h"

#include "account/blocks.h"
#include "account/live_resources.h"
#include "base/memory.h"

struct address_space *system_wide_space(struct accounts *accounts)
{
	if (!accounts->system_space)
		accounts->system_space = space_new(accounts, NEW(struct process_account));
	return accounts->system_space;
}

void system_wide_free(struct accounts *accounts)
{
	if (!accounts->system_space)
		return;
	free(accounts->system_space->process);
	space_free(accounts, TAKE(accounts->system_space));
}

static bool is_anchored_in(const struct address_space *space, const struct live_resource *anchor)
{
	size_t count;
	for (const struct live_resource *held = live_resources_all(space, &count); count--; held++)
		if (held->anchor_resource == anchor->resource && held->anchor_id == anchor->id)
			return true;
	return false;
}

static bool is_in_use(const struct accounts *accounts, const struct live_resource *anchor)
{
	ARRAY_EACH(space, &accounts->spaces)
		if (*space != accounts->system_space && is_anchored_in(*space, anchor))
			return true;
	return false;
}

void system_wide_sweep(struct accounts *accounts, uint32_t thread)
{
	struct address_space *system = accounts->system_space;
	size_t count = 0;
	const struct live_resource *live_resources = system ? live_resources_all(system, &count) : NULL;
	while (count--) {
		struct live_resource held = live_resources[count];
		if (held.reference_count || is_in_use(accounts, &held))
			continue;
		block_freed((struct actor){ accounts, system, thread }, held.resource, held.id);
		live_resources_remove(system, held.resource, held.id);
	}
}
