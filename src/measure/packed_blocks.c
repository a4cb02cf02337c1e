/// The fast path of an attribution: blocks that lie close together in resident memory, as nearly all do. The
/// result is that of passing them one by one in attribution.c.
#include "measure/sweep.h"

/// How the blocks lie in a stretch of memory.
enum packing {
	PACKING_GLIBC,
	PACKING_SIZE_CLASSES,
	PACKING_POOL,
};

/// Passes blocks that end below `limit` and follow each other within a
/// page. Up to there, all must be resident and in one tile. Returns the first block that it has left.
ALWAYS_INLINE const struct live_block *pass_packed(struct sweep *sweep, const struct live_block *next,
						   const struct live_block *end, uint64_t limit,
						   enum packing packing)
{
	struct tile *const place = &sweep->tiles[(sweep->at - sweep->heap.start) >> sweep->tile_shift];
	struct tile tile = *place;
	const uint64_t share = share_of_run(sweep, sweep->run), page_mask = sweep->page_mask;
	const uint64_t pinning_share = gap_part(sweep) == LEDGER_KEPT ? share : 0;
	uint64_t at = sweep->at, padded_end = sweep->padded_end, live_bytes = 0, free_bytes = 0;
	for (; next < end; next++) {
		const struct block block = live_unpack(next->entry);
		const uint64_t address = next->address;
		if (address - at > page_mask || address + block.size >= limit)
			break;
		struct address_range padded =
			packing == PACKING_GLIBC  ? chunk_extent(address, block.size)
			: packing == PACKING_POOL ? (struct address_range){ address, address + block.size }
						  : size_class_extent(address, block.size);
		uint64_t gap_bytes = 0, from = GREATER(at, padded_end);
		if (packing == PACKING_GLIBC ? padded.start >= padded_end + MIN_CHUNK_BYTES
					     : packing == PACKING_SIZE_CLASSES)
			gap_bytes = padded.start - LESSER(from, padded.start);
		free_bytes += gap_bytes;
		live_bytes += block.size;
		padded_end = GREATER(padded_end, padded.end);
		at = address + block.size;
		tile_add_blocks(&tile,
				&(struct tile){ .block_count = 1,
						.site = block.site,
						.block_bytes = block.size,
						.pinned_bytes = gap_bytes * pinning_share / FULL_SHARE });
		count_block(sweep, address, block, (struct amount){ 1, block.size }, block.size * share,
			    gap_bytes * pinning_share);
	}
	if (tile.block_count == place->block_count)
		return next;
	uint64_t used = (at - sweep->at - free_bytes) * share;
	tile.used_bytes += used;
	tile.kept_bytes += free_bytes * share;
	*place = tile;
	sweep->heap.used_bytes += used;
	sweep->heap.kept_bytes += free_bytes * share;
	sweep->parts[LEDGER_LIVE] += (int64_t)(live_bytes * share);
	sweep->parts[packing == PACKING_POOL ? LEDGER_RUNTIME_SLACK : LEDGER_OVERHEAD] +=
		(int64_t)(used - live_bytes * share);
	sweep->at = at;
	sweep->padded_end = padded_end;
	sweep->neighbour_bytes = sweep->last_block_bytes = live_unpack(next[-1].entry).size;
	return next;
}

const struct live_block *sweep_pass_packed(struct sweep *sweep, const struct live_block *next,
					   const struct live_block *end)
{
	const uint64_t at = sweep->at, start = sweep->heap.start;
	if (sweep->input->sample_bytes || sweep->span == sweep->spans_end || !sweep->has_blocks ||
	    sweep->run == sweep->runs_end || sweep->run->start > at)
		return next;
	uint64_t tile_end = start + ((((at - start) >> sweep->tile_shift) + 1) << sweep->tile_shift);
	uint64_t limit = LESSER(LESSER(sweep->span->end, sweep->run->end), tile_end);
	bool is_pool = sweep->pool < sweep->pools_end && sweep->pool->start <= at;
	if (sweep->pool < sweep->pools_end)
		limit = LESSER(limit, is_pool ? sweep->pool->end : sweep->pool->start);
	if (limit <= at)
		return next;
	if (is_pool)
		return is_glibc(sweep->span) ? next : pass_packed(sweep, next, end, limit, PACKING_POOL);
	if (is_glibc(sweep->span))
		return pass_packed(sweep, next, end, limit, PACKING_GLIBC);
	return sweep->has_small_blocks ? pass_packed(sweep, next, end, limit, PACKING_SIZE_CLASSES) : next;
}
