/// The state of an attribution that is under way, and the rules that its two ways of passing blocks share.
/// Private to attribution.c and packed_blocks.c.
#pragma once

#include "account/accounts.h"
#include "measure/spans.h"

enum {
	// glibc's chunks.
	HEADER_BYTES = 8,
	ALIGNMENT_BYTES = 16,
	MIN_CHUNK_BYTES = 32,

	TILE_COUNT = 512,
	/// The whole of a page, in the fractions that shared ones are counted in.
	FULL_SHARE = 1 << 12,
};

/// Passes once over the address space, and gives every resident byte to one part. All sums are in
/// FULL_SHAREs of a byte until the end.
struct sweep {
	const struct attribution_input *input;
	struct attribution *attribution;
	bool alone, has_collections;
	uint64_t page_mask, forked_share;

	uint64_t at; ///< All below is accounted for.
	uint64_t padded_end; ///< Of the last block: up to here, space is its overhead.
	const struct page_run *run, *runs_end;
	const struct address_range *pool, *pools_end;
	const struct span *span, *spans_end;

	/// For the current span. Its gaps count as kept until it is known whether it is a heap.
	struct heap heap;
	unsigned tile_shift;
	struct tile tiles[TILE_COUNT];
	bool has_blocks, has_small_blocks;
	uint64_t last_block_bytes,
		neighbour_bytes; ///< The latter is the larger block beside the present gap.
	uint64_t unused_bytes; ///< The part of the gaps that its allocator could give back.

	int64_t parts[LEDGER_PART_COUNT]; ///< An estimate may claim more than there is.
	uint64_t returnable;
	uint32_t *rows; ///< By site: one more than the index of its `site_rss` row.
};

static inline bool is_glibc(const struct span *span)
{
	return span->kind == SPAN_MAIN_HEAP || span->kind == SPAN_ARENA;
}

static inline bool is_heap(const struct sweep *sweep)
{
	const struct span *span = sweep->span;
	// Small blocks make a mapping an allocator's. One that stands for others does so at any size.
	return is_glibc(span) || span->kind == SPAN_OTHER_HEAP ||
	       (span->kind == SPAN_MAPPING && !span->name &&
		(sweep->has_small_blocks || (sweep->has_blocks && sweep->input->gaps_unknown)));
}

/// What the current span's gaps are.
static inline enum ledger_part gap_part(const struct sweep *sweep)
{
	const struct attribution_input *input = sweep->input;
	if (sweep->span->kind == SPAN_STACK || sweep->span->kind == SPAN_GLOBALS)
		return sweep->span->kind == SPAN_STACK ? LEDGER_STACKS : LEDGER_GLOBALS;
	if (sweep->span->kind == SPAN_UNKNOWN || (input->gaps_unknown && is_heap(sweep)))
		return LEDGER_UNEXPLAINED;
	return is_heap(sweep) ? LEDGER_KEPT : LEDGER_MAPPINGS;
}

static inline uint64_t share_of_run(const struct sweep *sweep, const struct page_run *run)
{
	return run->kind == PAGE_FORKED ? sweep->forked_share : FULL_SHARE;
}

static inline struct address_range chunk_extent(uint64_t address, uint64_t size)
{
	uint64_t chunk = (size + HEADER_BYTES + ALIGNMENT_BYTES - 1) & -(uint64_t)ALIGNMENT_BYTES;
	return (struct address_range){ address - HEADER_BYTES,
				       address - HEADER_BYTES + GREATER(chunk, (uint64_t)MIN_CHUNK_BYTES) };
}

/// The common allocators other than glibc's have four size classes for each doubling.
static inline struct address_range size_class_extent(uint64_t address, uint64_t size)
{
	uint64_t step = size > 64 ? (UINT64_C(1) << (63 - __builtin_clzll(size - 1))) / 4 : ALIGNMENT_BYTES;
	return (struct address_range){ address, address + ((size + step - 1) & -step) };
}

static inline struct site_rss *site_rss_of(struct sweep *sweep, uint32_t site)
{
	if (!sweep->rows[site])
		sweep->rows[site] = (uint32_t)array_add(&sweep->attribution->site_rss_rows, { site }) + 1;
	return &sweep->attribution->site_rss_rows.items[sweep->rows[site] - 1];
}

/// Enters a block in its site's row. `asked` is what it stands for.
ALWAYS_INLINE void count_block(struct sweep *sweep, uint64_t address, struct block block, struct amount asked,
			       uint64_t resident, uint64_t pinned)
{
	const struct attribution_input *input = sweep->input;
	bool is_inherited = block.born_us < input->born_us;
	if (is_inherited) {
		sweep->attribution->has_inherited = true;
		if (sweep->alone)
			return;
	}
	struct site_rss *site_rss = site_rss_of(sweep, block.site);
	site_rss->resident_bytes += resident;
	for (int heap = 0; sweep->has_collections && heap < GC_HEAP_COUNT; heap++)
		if ((input->collected_us[heap] && block.born_us >= input->collected_us[heap]) ||
		    (heap == GC_HEAP_JULIA && address == input->julia_trigger))
			site_rss->since_gc_bytes[heap] += resident;
	if (!is_inherited)
		amount_add(&site_rss->asked, asked);
	if (!pinned)
		return;
	site_rss->pinned.bytes += pinned;
	site_rss->pinned.count += is_inherited ? 0 : asked.count;
	site_rss->pinning_bytes += is_inherited ? 0 : asked.bytes;
}

/// Passes blocks from `next` on for as long as they are packed closely, and returns the first that is not.
const struct live_block *sweep_pass_packed(struct sweep *sweep, const struct live_block *next,
					   const struct live_block *end);
