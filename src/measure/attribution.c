/// Divides a process's resident pages among live blocks, allocator overhead and free space.
#include "measure/attribution.h"

#include "base/memory.h"
#include "base/units.h"
#include "measure/sweep.h"
#include "profile/allocators.h"

#include <string.h>

enum {
	/// malloc_trim() spares the start of a free chunk, where its links are.
	FREE_LINK_BYTES = 40,
	/// A smaller block does not get a mapping of its own.
	MIN_MAPPED_BYTES = 64 << 10,

	MAX_HEAPS = 32,
	MAX_CACHED_SITES = 1 << 14, ///< With more, their rows are loaded ahead.
};

static void enter_span(struct sweep *sweep)
{
	if (sweep->span == sweep->spans_end)
		return;
	const struct span *span = sweep->span;
	sweep->tile_shift = (unsigned)__builtin_popcountll(sweep->page_mask);
	while ((span->end - span->start - 1) >> sweep->tile_shift >= TILE_COUNT)
		sweep->tile_shift++;
	sweep->heap = (struct heap){ .kind = span->kind == SPAN_MAIN_HEAP ? HEAP_MAIN
					     : span->kind == SPAN_ARENA   ? HEAP_ARENA
									  : HEAP_OTHER,
				     .start = span->start,
				     .bytes = span->end - span->start,
				     .tile_bytes = UINT64_C(1) << sweep->tile_shift };
	sweep->has_blocks = sweep->has_small_blocks = false;
	sweep->unused_bytes = sweep->last_block_bytes = sweep->neighbour_bytes = 0;
	sweep->at = GREATER(sweep->at, span->start);
}

static uint64_t heap_weight(const struct heap *heap)
{
	return heap->used_bytes + heap->kept_bytes;
}

/// Makes way for one more heap, if a smaller one can go. False if none can.
static bool make_room_for_heap(struct attribution *attribution, uint64_t weight)
{
	if (attribution->heaps.count < MAX_HEAPS)
		return true;
	struct heap *least = attribution->heaps.items;
	ARRAY_EACH(heap, &attribution->heaps)
		least = heap_weight(heap) < heap_weight(least) ? heap : least;
	if (heap_weight(least) >= weight)
		return false;
	uint32_t gone = (uint32_t)(least - attribution->heaps.items);
	memmove(least, least + 1, (--attribution->heaps.count - gone) * sizeof *least);
	size_t count = 0;
	ARRAY_EACH(tile, &attribution->tiles) {
		if (tile->heap == gone)
			continue;
		tile->heap -= tile->heap > gone;
		attribution->tiles.items[count++] = *tile;
	}
	attribution->tiles.count = count;
	return true;
}

static void keep_heap(struct sweep *sweep)
{
	struct heap heap = sweep->heap;
	heap.used_bytes /= FULL_SHARE;
	heap.kept_bytes /= FULL_SHARE;
	heap.returnable_bytes /= FULL_SHARE;
	if (!make_room_for_heap(sweep->attribution, heap_weight(&heap)))
		return;
	uint32_t row = (uint32_t)array_add(&sweep->attribution->heaps, heap);
	for (uint32_t i = 0; i < TILE_COUNT; i++) {
		const struct tile *found = &sweep->tiles[i];
		struct tile tile = { row, i, found->used_bytes / FULL_SHARE, found->kept_bytes / FULL_SHARE };
		tile_add_blocks(&tile, found);
		if (found->used_bytes || found->kept_bytes)
			array_add(&sweep->attribution->tiles, tile);
	}
}

static void leave_span(struct sweep *sweep)
{
	if (heap_weight(&sweep->heap)) {
		enum ledger_part part = gap_part(sweep);
		sweep->parts[part] += (int64_t)sweep->heap.kept_bytes;
		if (part == LEDGER_KEPT || part == LEDGER_MAPPINGS)
			ledger_items_add(
				&sweep->attribution->items,
				(struct ledger_item){
					.site = part == LEDGER_KEPT ? 0 : sweep->span->site,
					.part = (uint8_t)part,
					.bytes = sweep->heap.kept_bytes / FULL_SHARE,
					.unused_bytes = (sweep->heap.returnable_bytes + sweep->unused_bytes) /
							FULL_SHARE },
				sweep->span->name);
		if (part == LEDGER_KEPT) {
			sweep->returnable += sweep->heap.returnable_bytes;
			keep_heap(sweep);
		}
	}
	if (heap_weight(&sweep->heap) || sweep->has_blocks)
		memset(sweep->tiles, 0,
		       (((sweep->heap.bytes - 1) >> sweep->tile_shift) + 1) * sizeof *sweep->tiles);
	sweep->span++;
	enter_span(sweep);
}

/// Moves on to `end`, within the current span, and returns what was resident on the way.
static inline uint64_t pass(struct sweep *sweep, uint64_t end, bool is_gap)
{
	uint64_t sum = 0, start = sweep->heap.start;
	while (sweep->at < end) {
		while (sweep->run < sweep->runs_end && sweep->run->end <= sweep->at)
			sweep->run++;
		if (sweep->run == sweep->runs_end || sweep->run->start >= end) {
			sweep->at = end;
			break;
		}
		uint64_t from = GREATER(sweep->at, sweep->run->start),
			 index = (from - start) >> sweep->tile_shift;
		uint64_t tile_end = start + ((index + 1) << sweep->tile_shift);
		sweep->at = LESSER(LESSER(end, sweep->run->end), tile_end);
		uint64_t piece = (sweep->at - from) * share_of_run(sweep, sweep->run);
		*(is_gap ? &sweep->tiles[index].kept_bytes : &sweep->tiles[index].used_bytes) += piece;
		sum += piece;
	}
	*(is_gap ? &sweep->heap.kept_bytes : &sweep->heap.used_bytes) += sum;
	return sum;
}

/// The other allocators give pages back only where a whole run of blocks of one size is free. A gap of this
/// length is mostly such runs. mimalloc 3 puts blocks of middling size in runs of 4 MiB.
static uint64_t min_purged_bytes(const struct sweep *sweep)
{
	bool has_long_runs = sweep->neighbour_bytes > 64 * KIB && sweep->neighbour_bytes <= 512 * KIB &&
			     strcmp(sweep->span->name, ALLOCATOR_MIMALLOC) == 0;
	return has_long_runs ? 16 * MIB : sweep->neighbour_bytes > 8 * KIB ? 1536 * KIB : 512 * KIB;
}

/// Passes free space that reaches up to `end`.
static uint64_t pass_free(struct sweep *sweep, uint64_t end)
{
	uint64_t first_page = (sweep->at + FREE_LINK_BYTES + sweep->page_mask) & ~sweep->page_mask;
	uint64_t last_page = end & ~sweep->page_mask;
	if (sweep->span->kind == SPAN_OTHER_HEAP && end >= sweep->at + min_purged_bytes(sweep)) {
		// At either end lies the rest of a live block's run.
		uint64_t margin = min_purged_bytes(sweep) / 4;
		uint64_t edges = pass(sweep, sweep->at + margin, true),
			 inner = pass(sweep, end - margin, true);
		sweep->unused_bytes += inner;
		return edges + inner + pass(sweep, end, true);
	}
	// malloc_trim() does not shorten a thread's heap.
	if (first_page >= last_page || !is_glibc(sweep->span) ||
	    (sweep->span->kind == SPAN_ARENA && end == sweep->span->end))
		return pass(sweep, end, true);
	uint64_t edges = pass(sweep, first_page, true), whole = pass(sweep, last_page, true);
	sweep->heap.returnable_bytes += whole;
	return edges + whole + pass(sweep, end, true);
}

static void pass_overhead(struct sweep *sweep, uint64_t end)
{
	sweep->parts[LEDGER_OVERHEAD] += (int64_t)pass(sweep, end, false);
}

/// Passes space without blocks, within the current span. The next block's header starts at `header`.
/// Returns the free bytes in it.
static inline uint64_t pass_gap(struct sweep *sweep, uint64_t header, uint64_t end)
{
	uint64_t free_bytes = 0;
	while (sweep->at < end) {
		while (sweep->pool < sweep->pools_end && sweep->pool->end <= sweep->at)
			sweep->pool++;
		uint64_t stop = sweep->pool < sweep->pools_end ? LESSER(sweep->pool->start, end) : end;
		if (stop <= sweep->at) {
			sweep->parts[LEDGER_RUNTIME_SLACK] +=
				(int64_t)pass(sweep, LESSER(sweep->pool->end, end), false);
			continue;
		}
		// What is too small to be a chunk was given to the block before it.
		if (is_glibc(sweep->span) && stop == end && header < sweep->padded_end + MIN_CHUNK_BYTES) {
			pass_overhead(sweep, end);
			break;
		}
		pass_overhead(sweep, LESSER(sweep->padded_end, stop));
		free_bytes += pass_free(sweep, LESSER(header, stop));
		pass_overhead(sweep, stop);
	}
	return free_bytes;
}

/// Finishes the spans that end at or before `address`. False if no span holds it.
static inline bool reach_span(struct sweep *sweep, uint64_t address)
{
	while (sweep->span < sweep->spans_end && sweep->span->end <= address) {
		pass_gap(sweep, sweep->span->end, sweep->span->end);
		leave_span(sweep);
	}
	return sweep->span < sweep->spans_end && sweep->span->start <= address;
}

static inline bool is_in_pool(struct sweep *sweep, uint64_t address)
{
	for (const struct address_range *pool = sweep->pool;
	     pool < sweep->pools_end && pool->start <= address; pool++)
		if (address < pool->end)
			return true;
	return false;
}

/// The block with what its allocator adds at either end.
static inline struct address_range padded_extent(struct sweep *sweep, uint64_t address, uint64_t size)
{
	if (is_glibc(sweep->span))
		return chunk_extent(address, size);
	if (sweep->span->kind == SPAN_STACK || sweep->span->kind == SPAN_GLOBALS ||
	    is_in_pool(sweep, address))
		return (struct address_range){ address, address + size };
	if (sweep->span->kind != SPAN_OTHER_HEAP && !sweep->has_small_blocks &&
	    (size >= MIN_MAPPED_BYTES || (address & sweep->page_mask) == ALIGNMENT_BYTES))
		return (struct address_range){ (address - ALIGNMENT_BYTES) & ~sweep->page_mask,
					       (address + size + HEADER_BYTES + sweep->page_mask) &
						       ~sweep->page_mask };
	sweep->has_small_blocks = true;
	return size_class_extent(address, size);
}

/// A sampled block stands for others like it, which lie in what seem to be gaps. Returns the scaled figure.
static uint64_t scale_up(struct sweep *sweep, uint64_t resident, uint64_t size, struct amount asked,
			 enum ledger_part source)
{
	uint64_t scaled = (uint64_t)((double)resident * (double)asked.bytes / (double)GREATER(size, 1));
	sweep->parts[source] -= (int64_t)(scaled - resident);
	sweep->attribution->ledger.flags |= LEDGER_ESTIMATED;
	return scaled;
}

/// Enters a block that starts in the current span in each tile that it reaches into.
static inline void tile_block(struct sweep *sweep, uint64_t address, struct block block, uint64_t pinned)
{
	const struct tile part = { .block_count = 1,
				   .site = block.site,
				   .block_bytes = block.size,
				   .pinned_bytes = pinned / FULL_SHARE };
	uint64_t first = address - sweep->heap.start;
	uint64_t last = LESSER(first + GREATER(part.block_bytes, 1), sweep->heap.bytes) - 1;
	for (uint64_t i = first >> sweep->tile_shift; i <= last >> sweep->tile_shift; i++)
		tile_add_blocks(&sweep->tiles[i], &part);
}

static __attribute__((noinline)) void pass_block(struct sweep *sweep, uint64_t address, struct block block)
{
	const struct attribution_input *input = sweep->input;
	uint32_t sample_bytes = input->sample_bytes ? input->sample_bytes[block.site] : 0;
	struct amount asked = sample_bytes ? accounts_estimate(sample_bytes, address, block)
					   : (struct amount){ 1, block.size };
	uint64_t resident = 0, pinned = 0, end = address + block.size;
	if (reach_span(sweep, address)) {
		struct address_range padded = padded_extent(sweep, address, block.size);
		sweep->neighbour_bytes = GREATER(sweep->last_block_bytes, block.size);
		pinned = pass_gap(sweep, padded.start, address);
		sweep->neighbour_bytes = sweep->last_block_bytes = block.size;
		sweep->has_blocks = true;
		enum ledger_part part = pinned || sample_bytes ? gap_part(sweep) : LEDGER_KEPT;
		pinned = part == LEDGER_KEPT ? pinned : 0;
		tile_block(sweep, address, block, pinned);
		if (sample_bytes && is_in_pool(sweep, address))
			part = LEDGER_RUNTIME_SLACK;
		sweep->padded_end = GREATER(sweep->padded_end, padded.end);
		// madvise() and mprotect() split the mapping of a large block.
		resident = pass(sweep, LESSER(end, sweep->span->end), false);
		while (sweep->at < end && reach_span(sweep, sweep->at))
			resident += pass(sweep, LESSER(end, sweep->span->end), false);
		if (sample_bytes)
			resident = scale_up(sweep, resident, block.size, asked, part);
	}
	sweep->parts[LEDGER_LIVE] += (int64_t)resident;
	count_block(sweep, address, block, asked, resident, pinned);
}

static void pass_blocks(void *context, const struct live_block *next, size_t count)
{
	struct sweep *sweep = context;
	for (size_t i = 0; sweep->input->site_count > MAX_CACHED_SITES && i < count; i++)
		__builtin_prefetch(&sweep->rows[live_unpack(next[i].entry).site]);
	for (const struct live_block *end = next + count; (next = sweep_pass_packed(sweep, next, end)) < end;
	     next++)
		pass_block(sweep, next->address, live_unpack(next->entry));
}

static void close_ledger(struct sweep *sweep)
{
	struct ledger *ledger = &sweep->attribution->ledger;
	sweep->parts[LEDGER_UNEXPLAINED] += (int64_t)(sweep->input->pages->unseen_bytes * FULL_SHARE);
	for (int part = LEDGER_PART_COUNT; part--;) {
		sweep->parts[LEDGER_LIVE] += part == LEDGER_LIVE ? 0 : LESSER(sweep->parts[part], 0);
		ledger->parts[part] = (uint64_t)GREATER(sweep->parts[part], 0) / FULL_SHARE;
	}
	ledger->returnable = LESSER(sweep->returnable / FULL_SHARE, ledger->kept);
	ledger->lazy_free = sweep->input->pages->lazy_free_bytes;
	ledger->flags |= LEDGER_ITEMIZED | (sweep->input->blocks ? LEDGER_COUNTS_UNCOLLECTED : 0);
	if (sweep->input->gaps_unknown || !sweep->input->blocks)
		ledger->flags |= LEDGER_GAPS_UNKNOWN;
	ARRAY_EACH(site_rss, &sweep->attribution->site_rss_rows) {
		site_rss->resident_bytes /= FULL_SHARE;
		site_rss->pinned.bytes /= FULL_SHARE;
		for (int heap = 0; heap < GC_HEAP_COUNT; heap++)
			site_rss->since_gc_bytes[heap] /= FULL_SHARE;
	}
}

struct attribution *attribution_new(const struct attribution_input *input, bool alone)
{
	const struct resident_pages *pages = input->pages;
	SCOPED(array) struct spans spans = { 0 };
	spans_find(input, &spans);
	SCOPED(memory) uint32_t *rows = NEW_ARRAY(uint32_t, input->site_count);
	struct sweep sweep = {
		.input = input,
		.attribution = NEW(struct attribution),
		.alone = alone,
		.page_mask = (uint64_t)getpagesize() - 1,
		.forked_share = alone ? FULL_SHARE : (uint64_t)(pages->forked_share * FULL_SHARE + 0.5),
		.run = pages->anonymous.items,
		.runs_end = pages->anonymous.items + pages->anonymous.count,
		.pool = input->pools.items,
		.pools_end = input->pools.items + input->pools.count,
		.span = spans.items,
		.spans_end = spans.items + spans.count,
		.rows = rows,
	};
	sweep.has_collections = input->julia_trigger;
	for (int heap = 0; heap < GC_HEAP_COUNT; heap++)
		sweep.has_collections |= input->collected_us[heap] != 0;
	enter_span(&sweep);
	if (input->blocks)
		live_table_each_sorted_list(input->blocks, pass_blocks, &sweep);
	reach_span(&sweep, UINT64_MAX);
	close_ledger(&sweep);
	mapped_ranges_add_site_rss(&input->mappings, pages, alone, sweep.attribution);
	ledger_items_add_files(&sweep.attribution->items, pages, &input->mappings, alone);
	return sweep.attribution;
}

struct attribution *attribution_copy(const struct attribution *attribution)
{
	struct attribution *copy = NEW(struct attribution);
	copy->ledger = attribution->ledger;
	ARRAY_EACH(site_rss, &attribution->site_rss_rows)
		array_add(&copy->site_rss_rows, *site_rss);
	ARRAY_EACH(heap, &attribution->heaps)
		array_add(&copy->heaps, *heap);
	ARRAY_EACH(tile, &attribution->tiles)
		array_add(&copy->tiles, *tile);
	ARRAY_EACH(item, &attribution->items.rows)
		ledger_items_add(&copy->items, *item,
				 string_pool_text(&attribution->items.names, item->name));
	return copy;
}

void attribution_free(struct attribution *attribution)
{
	if (!attribution)
		return;
	array_free(&attribution->site_rss_rows);
	array_free(&attribution->heaps);
	array_free(&attribution->tiles);
	ledger_items_free(&attribution->items);
	free(attribution);
}
