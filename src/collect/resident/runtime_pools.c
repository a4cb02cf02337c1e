/// Keeps the address ranges in which language runtimes and allocators have their memory.
#include "collect/resident/runtime_pools.h"

static void index_pool(struct resident_notes *notes, size_t index)
{
	map_put(&notes->pool_numbers, notes->pools.items[index].start, (uint32_t)index + 1);
}

void runtime_pools_change(struct resident_notes *notes, const struct pool_record *record)
{
	struct address_ranges *pools = &notes->pools;
	if (!notes->pool_numbers.count) // A forked child has only the list.
		for (size_t i = 0; i < pools->count; i++)
			index_pool(notes, i);

	struct address_range range = { record->start, record->start + record->bytes };
	uint32_t number = map_get(&notes->pool_numbers, range.start);
	if (number) {
		struct address_range *old = &pools->items[number - 1];
		// An allocator may trim the start of what it has mapped, to align it.
		range = record->is_gone ? (struct address_range){ range.end, old->end } : range;
		*old = pools->items[--pools->count];
		if (number <= pools->count)
			index_pool(notes, number - 1);
		map_remove(&notes->pool_numbers, record->start);
	}
	if ((number || !record->is_gone) && range.start < range.end &&
	    !map_get(&notes->pool_numbers, range.start))
		index_pool(notes, array_add(pools, range));
}

void resident_notes_add_allocator_fact(struct resident_notes *notes, const struct allocator_record *record)
{
	if (record->fact == ALLOCATOR_RANGE)
		allocator_ranges_set(&notes->allocators,
				     (struct allocator_range){ record->start, record->start + record->bytes,
							       record->code });
	else if (record->fact == ALLOCATOR_OF_MALLOC)
		notes->allocators.malloc_code = record->code;
	else if (record->fact == ALLOCATOR_FREES_LAZILY)
		notes->frees_lazily = true;
}
