/// A process's heap blocks in the order of their addresses, with an index that finds the block around any
/// address at one cache miss. It takes 16 bytes for each block, and a thirty-second of the addresses at
/// which small blocks lie.
#pragma once

#include "account/live_table.h"
#include "base/array.h"
#include "base/macros.h"
#include "base/scope.h"

enum {
	GRAPH_MAX_BLOCKS = 1 << 29,
	GRAPH_SIZE_BITS = 42,

	INDEX_WORD_BITS = 3,
	INDEX_CELL_BITS = INDEX_WORD_BITS + 6,
	INDEX_ZONE_BITS = 21,
	INDEX_CELLS_PER_ZONE = 1 << (INDEX_ZONE_BITS - INDEX_CELL_BITS),
};

#define NO_BLOCK UINT32_MAX

struct graph_block {
	uint64_t start : 63, is_inherited : 1;
	uint64_t size : GRAPH_SIZE_BITS, site : 64 - GRAPH_SIZE_BITS; ///< The site is 0 if it is unknown.
};

/// A block is found by counting the starts before an address.
struct index_cell {
	uint64_t starts; ///< A bit for each word.
	uint32_t earlier_count;
};

struct index_zone {
	size_t first_cell; ///< 0 if no block starts in it.
	uint32_t earlier_count;
};

struct block_index {
	struct graph_block *blocks; ///< Sorted, and none overlaps the next.
	size_t count;

	// Private.
	size_t capacity;
	uint64_t lowest, span;
	struct map zone_rows;
	ARRAY(struct index_zone) zones;
	struct index_cell *cells;
	size_t cell_count;
};

/// An empty one, with room for so many blocks. Room that stays unused costs no memory. NULL past
/// GRAPH_MAX_BLOCKS.
struct block_index *block_index_new(size_t capacity);
/// Blocks must come in the order of their addresses. One that overlaps the next is cut short.
void block_index_add(struct block_index *index, struct graph_block block);
/// After the last block, and before any is looked for. A second call does nothing.
void block_index_seal(struct block_index *index);
/// The first two steps, for the blocks of a live table. Those from before `born_us` are inherited.
struct block_index *block_index_of_table(const struct live_table *table, uint64_t born_us);
void block_index_free(struct block_index *index);
DEFINE_DROP(block_index)

static inline uint64_t graph_block_end(const struct graph_block *block)
{
	return block->start + (uint64_t)block->size;
}

/// The builtin is a call where the processor's baseline lacks the instruction.
static inline uint32_t count_bits(uint64_t bits)
{
	bits -= bits >> 1 & 0x5555555555555555;
	bits = (bits & 0x3333333333333333) + (bits >> 2 & 0x3333333333333333);
	return (uint32_t)(((bits + (bits >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56);
}

/// NULL if no block lies near the address.
static inline const struct index_zone *block_index_zone(const struct block_index *index, uint64_t address)
{
	uint32_t row = address - index->lowest < index->span
			       ? map_get(&index->zone_rows, address >> INDEX_ZONE_BITS)
			       : 0;
	return row ? &index->zones.items[row] : NULL;
}

/// What a search for the address will read, so that it can be fetched ahead.
static inline struct index_cell *block_index_cell(const struct block_index *index,
						  const struct index_zone *zone, uint64_t address)
{
	return &index->cells[zone->first_cell + (address >> INDEX_CELL_BITS) % INDEX_CELLS_PER_ZONE];
}

/// As block_index_find(), with the address's zone. `*offset` is the address's in the block.
static inline uint32_t block_index_find_in(const struct block_index *index, const struct index_zone *zone,
					   uint64_t address, uint64_t *offset)
{
	if (!zone)
		return NO_BLOCK;
	uint32_t count = zone->earlier_count;
	if (zone->first_cell) {
		const struct index_cell *cell = block_index_cell(index, zone, address);
		uint64_t starts = cell->starts << (63 - (address >> INDEX_WORD_BITS) % 64);
		count = cell->earlier_count + count_bits(starts);
		*offset = 0;
		if (starts >> 63 && address % 8 == 0)
			return count - 1;
	}
	const struct graph_block *block = &index->blocks[count ? count - 1 : 0];
	*offset = address - block->start;
	return *offset < (uint64_t)GREATER((uint64_t)block->size, 1) ? (uint32_t)(block - index->blocks)
								     : NO_BLOCK;
}

/// The block that `address` points to or into, or NO_BLOCK.
static inline uint32_t block_index_find(const struct block_index *index, uint64_t address)
{
	uint64_t offset;
	return block_index_find_in(index, block_index_zone(index, address), address, &offset);
}
