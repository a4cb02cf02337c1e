/// Builds the index that finds a heap block by any address in it.
#include "graph/process/block_index.h"

#include "base/memory.h"

/// A block of no bytes still has an address.
static uint64_t occupied_end(const struct graph_block *block)
{
	return block->start + (uint64_t)GREATER((uint64_t)block->size, 1);
}

struct block_index *block_index_new(size_t capacity)
{
	if (capacity >= GRAPH_MAX_BLOCKS)
		return NULL;
	struct block_index *index = NEW(struct block_index);
	index->capacity = capacity + 1;
	index->blocks = pages_new(index->capacity * sizeof *index->blocks);
	return index;
}

void block_index_add(struct block_index *index, struct graph_block block)
{
	struct graph_block *last = index->count ? &index->blocks[index->count - 1] : NULL;
	// A program's own pools may hand out pieces that overlap, or share a word.
	if (occupied_end(&block) >> 56 || index->count + 1 == index->capacity ||
	    (last && (uint64_t)last->start >> INDEX_WORD_BITS >= (uint64_t)block.start >> INDEX_WORD_BITS))
		return;
	if (last && occupied_end(last) > block.start)
		last->size = (uint64_t)block.start - last->start;
	index->blocks[index->count++] = block;
}

static void index_zones(struct block_index *index)
{
	array_extend(&index->zones, 1);
	index->cell_count = 1;
	uint64_t next_zone = 0;
	for (uint32_t i = 0; i < index->count; i++) {
		uint64_t first = (uint64_t)index->blocks[i].start >> INDEX_ZONE_BITS;
		for (uint64_t zone = GREATER(first, next_zone);
		     zone <= (occupied_end(&index->blocks[i]) - 1) >> INDEX_ZONE_BITS; next_zone = ++zone)
			map_put(&index->zone_rows, zone,
				(uint32_t)array_add(&index->zones, { 0, i + (zone > first) }));
		struct index_zone *zone = &index->zones.items[map_get(&index->zone_rows, first)];
		if (!zone->first_cell) {
			zone->first_cell = index->cell_count;
			index->cell_count += INDEX_CELLS_PER_ZONE;
		}
	}
}

static void index_cells(struct block_index *index)
{
	index->cells = pages_new(index->cell_count * sizeof *index->cells);
	for (const struct graph_block *block = index->blocks; block < index->blocks + index->count; block++)
		block_index_cell(index, block_index_zone(index, block->start), block->start)->starts |=
			UINT64_C(1) << ((uint64_t)block->start >> INDEX_WORD_BITS) % 64;
	ARRAY_EACH(zone, &index->zones) {
		uint32_t count = zone->earlier_count;
		for (size_t i = 0; zone->first_cell && i < INDEX_CELLS_PER_ZONE; i++) {
			index->cells[zone->first_cell + i].earlier_count = count;
			count += count_bits(index->cells[zone->first_cell + i].starts);
		}
	}
}

void block_index_seal(struct block_index *index)
{
	if (index->cells)
		return;
	if (index->count) {
		index->lowest = index->blocks[0].start;
		index->span = occupied_end(&index->blocks[index->count - 1]) - index->lowest;
	}
	index_zones(index);
	index_cells(index);
}

static size_t count_blocks(const struct live_table *table)
{
	size_t count = 0;
	for (const struct live_shard *shard = table->shards; shard < table->shards + LIVE_SHARD_COUNT;
	     shard++)
		for (uint32_t i = 0; shard->regions && i <= shard->mask; i++)
			count += shard->regions[i].buckets ? shard->regions[i].count : 0;
	return count;
}

struct filling {
	struct block_index *index;
	uint64_t born_us;
};

static void add_live_block(void *context, uint64_t address, struct block block)
{
	const struct filling *filling = context;
	uint64_t size = LESSER(block.size, (UINT64_C(1) << GRAPH_SIZE_BITS) - 1);
	if (!(address >> 56))
		block_index_add(
			filling->index,
			(struct graph_block){ address, block.born_us < filling->born_us, size, block.site });
}

struct block_index *block_index_of_table(const struct live_table *table, uint64_t born_us)
{
	struct block_index *index = block_index_new(count_blocks(table));
	if (index)
		live_table_each_sorted(table, add_live_block, &(struct filling){ index, born_us });
	return index;
}

void block_index_free(struct block_index *index)
{
	if (!index)
		return;
	pages_free(index->blocks, index->capacity * sizeof *index->blocks);
	pages_free(index->cells, index->cell_count * sizeof *index->cells);
	map_free(&index->zone_rows);
	array_free(&index->zones);
	free(index);
}
