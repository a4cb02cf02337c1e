#include "collect/resources/holdings.h"

#include "base/memory.h"

struct holdings {
	ARRAY(struct holding) rows;
	struct map index[MAX_RESOURCES]; ///< From an id to its row plus 1.
};

struct holding *holdings_find(const struct image *image, unsigned resource, uint64_t id)
{
	uint32_t found = image->holdings ? map_get(&image->holdings->index[resource], id) : 0;
	return found ? &image->holdings->rows.items[found - 1] : NULL;
}

struct holding *holdings_add(struct image *image, unsigned resource, uint64_t id, const char *text)
{
	holdings_remove(image, resource, id);
	struct holdings *holdings = image->holdings =
		image->holdings ? image->holdings : NEW(struct holdings);
	size_t row = array_add(&holdings->rows, { .id = id,
						  .text = text && *text ? string_copy(text) : NULL,
						  .reference_count = 1,
						  .resource = (uint16_t)resource });
	map_put(&holdings->index[resource], id, (uint32_t)row + 1);
	return &holdings->rows.items[row];
}

void holdings_remove(struct image *image, unsigned resource, uint64_t id)
{
	struct holdings *holdings = image->holdings;
	struct holding *holding = holdings_find(image, resource, id);
	if (!holding)
		return;
	free(holding->text);
	*holding = holdings->rows.items[--holdings->rows.count];
	map_put(&holdings->index[holding->resource], holding->id,
		(uint32_t)(holding - holdings->rows.items) + 1);
	map_remove(&holdings->index[resource], id);
}

struct holding *holdings_all(const struct image *image, size_t *count)
{
	*count = image->holdings ? image->holdings->rows.count : 0;
	return *count ? image->holdings->rows.items : NULL;
}

void holdings_copy(const struct image *from, struct image *to)
{
	size_t count;
	for (const struct holding *old = holdings_all(from, &count); count--; old++) {
		struct holding *copy = holdings_add(to, old->resource, old->id, old->text);
		copy->reference_count = old->reference_count;
		copy->anchor_resource = old->anchor_resource;
		copy->anchor_id = old->anchor_id;
		copy->is_inherited = true;
	}
}

void holdings_free(struct image *image)
{
	struct holdings *holdings = TAKE(image->holdings);
	if (!holdings)
		return;
	ARRAY_EACH(holding, &holdings->rows)
		free(holding->text);
	array_free(&holdings->rows);
	for (size_t i = 0; i < MAX_RESOURCES; i++)
		map_free(&holdings->index[i]);
	free(holdings);
}
