/// Stores the text and the references of each live resource, such as a descriptor.
#include "account/live_resources.h"

#include "base/memory.h"

struct live_resources {
	ARRAY(struct live_resource) rows;
	struct map index[MAX_RESOURCES]; ///< From an id to its row plus 1.
};

struct live_resource *live_resources_find(const struct address_space *space, unsigned resource, uint64_t id)
{
	uint32_t found = space->live_resources ? map_get(&space->live_resources->index[resource], id) : 0;
	return found ? &space->live_resources->rows.items[found - 1] : NULL;
}

struct live_resource *live_resources_add(struct address_space *space, unsigned resource, uint64_t id,
					 const char *text)
{
	live_resources_remove(space, resource, id);
	struct live_resources *live_resources = space->live_resources =
		space->live_resources ? space->live_resources : NEW(struct live_resources);
	size_t row = array_add(&live_resources->rows, { .id = id,
							.text = text && *text ? string_copy(text) : NULL,
							.reference_count = 1,
							.resource = (uint16_t)resource });
	map_put(&live_resources->index[resource], id, (uint32_t)row + 1);
	return &live_resources->rows.items[row];
}

void live_resources_remove(struct address_space *space, unsigned resource, uint64_t id)
{
	struct live_resources *live_resources = space->live_resources;
	struct live_resource *held = live_resources_find(space, resource, id);
	if (!held)
		return;
	free(held->text);
	*held = live_resources->rows.items[--live_resources->rows.count];
	map_put(&live_resources->index[held->resource], held->id,
		(uint32_t)(held - live_resources->rows.items) + 1);
	map_remove(&live_resources->index[resource], id);
}

struct live_resource *live_resources_all(const struct address_space *space, size_t *count)
{
	*count = space->live_resources ? space->live_resources->rows.count : 0;
	return *count ? space->live_resources->rows.items : NULL;
}

void live_resources_copy(const struct address_space *from, struct address_space *to)
{
	size_t count;
	for (const struct live_resource *old = live_resources_all(from, &count); count--; old++) {
		struct live_resource *copy = live_resources_add(to, old->resource, old->id, old->text);
		copy->reference_count = old->reference_count;
		copy->anchor_resource = old->anchor_resource;
		copy->anchor_id = old->anchor_id;
		copy->is_inherited = true;
	}
}

void live_resources_free(struct address_space *space)
{
	struct live_resources *live_resources = TAKE(space->live_resources);
	if (!live_resources)
		return;
	ARRAY_EACH(held, &live_resources->rows)
		free(held->text);
	array_free(&live_resources->rows);
	for (size_t i = 0; i < MAX_RESOURCES; i++)
		map_free(&live_resources->index[i]);
	free(live_resources);
}
