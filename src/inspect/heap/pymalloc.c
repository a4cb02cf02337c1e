/// Lists the objects in one pool of pymalloc, CPython's allocator for up to 512 bytes.
///
/// A pool is known by its header alone, whose numbers all follow from the size of its blocks. That holds in
/// every version and for every subinterpreter, while the table of arenas has moved between versions.
#include "inspect/heap/walker.h"

#include <inttypes.h>

enum {
	SIZE_STEP_BYTES = 16,
	SIZE_CLASS_COUNT = 32,
	MAX_POOL_BYTES = READER_MAX_PIECE_BYTES,
};

struct pool_header {
	uint32_t used_count, padding;
	uint64_t first_free, next_pool, previous_pool;
	uint32_t arena, size_class;
	uint32_t fresh_offset; ///< No block from here on has ever been used.
	uint32_t last_offset; ///< Where the last block may start.
};

/// Returns how many blocks are on the list, or -1 if it is broken after `*block`.
static int mark_free_blocks(const struct pool_header *header, const uint8_t *bytes, uint64_t pool,
			    bool *is_free, uint64_t *block)
{
	const uint64_t size = (header->size_class + UINT64_C(1)) * SIZE_STEP_BYTES;
	int count = 0;
	*block = pool;
	for (uint64_t link = header->first_free; link; count++) {
		uint64_t offset = link - pool - sizeof *header;
		if (offset >= header->fresh_offset - sizeof *header || offset % size ||
		    is_free[offset / size])
			return -1;
		is_free[offset / size] = true;
		*block = link;
		memcpy(&link, bytes + (link - pool), sizeof link);
	}
	return count;
}

uint64_t pymalloc_probe_pool(struct walker *walker, uint64_t address, uint64_t limit)
{
	struct pool_header header;
	if (!reader_copy(&walker->reader, address, &header, sizeof header) ||
	    header.size_class >= SIZE_CLASS_COUNT)
		return 0;
	const uint64_t size = (header.size_class + UINT64_C(1)) * SIZE_STEP_BYTES,
		       pool_bytes = header.last_offset + size;
	if (pool_bytes < WALK_PAGE_BYTES || pool_bytes > MAX_POOL_BYTES || pool_bytes & (pool_bytes - 1) ||
	    address % pool_bytes || pool_bytes > limit - address || header.fresh_offset > pool_bytes ||
	    header.fresh_offset <= sizeof header || (header.fresh_offset - sizeof header) % size)
		return 0;
	const size_t count = (header.fresh_offset - sizeof header) / size;
	const uint8_t *bytes = header.used_count <= count
				       ? reader_view(&walker->reader, address, header.fresh_offset)
				       : NULL;
	if (!bytes)
		return 0;

	struct heap_walk *walk = walker->walk;
	bool is_free[MAX_POOL_BYTES / SIZE_STEP_BYTES];
	memset(is_free, !header.used_count, count);
	uint64_t block = 0;
	int free_count =
		header.used_count ? mark_free_blocks(&header, bytes, address, is_free, &block) : (int)count;
	// A thread may have been stopped between changing the count and the list.
	if (free_count < 0 || abs((int)count - free_count - (int)header.used_count) > 1) {
		walker_add_fault(walker, block,
				 "the list of free objects in a pool of Python's breaks at %#" PRIx64, block);
		walk->missed_bytes += pool_bytes;
		return address + pool_bytes;
	}
	for (size_t i = 0; i < count; i++)
		if (!is_free[i])
			array_add(&walk->blocks,
				  { address + sizeof header + i * size, size, .is_python = true });
	walk->free_bytes += (uint64_t)free_count * size;
	walker->done_bytes += pool_bytes;
	if (walk->pools.count && walk->pools.items[walk->pools.count - 1].end == address)
		walk->pools.items[walk->pools.count - 1].end += pool_bytes;
	else
		array_add(&walk->pools, { address, address + pool_bytes });
	return address + pool_bytes;
}
