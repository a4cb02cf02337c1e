/// Copies the first word of each small block in one pass, in the order of addresses.
#include "inspect/heap/link_table.h"

#include "base/memory.h"

enum {
	ZONE_BITS = 21,
	/// No two chunks start within one slot.
	SLOTS_PER_ZONE = (1 << ZONE_BITS) / MIN_CHUNK_BYTES,
};

struct link_table {
	const struct heap_walk *walk;
	struct map zone_rows; ///< One more than the zone's place in `slots`.
	uint32_t *slots; ///< One more than a block's index.
	uint64_t *links; ///< By block.
	size_t slots_bytes, links_bytes;
};

static bool is_listed(const struct walked_block *block)
{
	return block->size <= LINK_TABLE_MAX_BYTES && !block->is_python;
}

/// NULL if no small block lies near.
static uint32_t *slot_of(const struct link_table *table, uint64_t start)
{
	size_t row = map_get(&table->zone_rows, start >> ZONE_BITS);
	return row ? &table->slots[(row - 1) * SLOTS_PER_ZONE + start / MIN_CHUNK_BYTES % SLOTS_PER_ZONE]
		   : NULL;
}

struct link_table *link_table_new(struct walker *walker)
{
	struct link_table *table = NEW(struct link_table);
	const struct heap_walk *walk = table->walk = walker->walk;
	ARRAY_EACH(block, &walk->blocks)
		if (is_listed(block) && !map_get(&table->zone_rows, block->start >> ZONE_BITS))
			map_put(&table->zone_rows, block->start >> ZONE_BITS,
				(uint32_t)table->zone_rows.count + 1);
	table->slots_bytes = (table->zone_rows.count * SLOTS_PER_ZONE + 1) * sizeof *table->slots;
	table->links_bytes = (walk->blocks.count + 1) * sizeof *table->links;
	table->slots = pages_new(table->slots_bytes);
	table->links = pages_new(table->links_bytes);
	for (uint32_t i = 0; i < LESSER(walk->blocks.count, UINT32_MAX - 1); i++) {
		const struct walked_block *block = &walk->blocks.items[i];
		uint32_t *slot = is_listed(block) ? slot_of(table, block->start) : NULL;
		if (!slot)
			continue;
		*slot = i + 1;
		table->links[i] = reader_word(&walker->reader, block->start);
	}
	return table;
}

void link_table_free(struct link_table *table)
{
	if (!table)
		return;
	map_free(&table->zone_rows);
	pages_free(table->slots, table->slots_bytes);
	pages_free(table->links, table->links_bytes);
	free(table);
}

bool link_table_find(const struct link_table *table, uint64_t start, size_t *index, uint64_t *link)
{
	const uint32_t *slot = slot_of(table, start);
	if (!slot || !*slot || table->walk->blocks.items[*slot - 1].start != start)
		return false;
	*index = *slot - 1;
	*link = table->links[*index];
	return true;
}
