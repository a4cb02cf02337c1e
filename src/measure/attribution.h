/// Explains one process's resident pages by its live blocks. It reads nothing of the allocator's own:
/// what lies between two blocks of a heap is overhead, as far as the allocator needs that, and else is free.
#pragma once

#include "account/live_table.h"
#include "measure/allocator_ranges.h"
#include "measure/ledger_items.h"
#include "measure/resident_pages.h"
#include "profile/resident.h"

struct attribution_input {
	const struct resident_pages *pages;
	const struct live_table *blocks; ///< NULL for a process without an agent.
	const uint32_t *sample_bytes; ///< By site; NULL if none is sampled.
	uint32_t site_count;
	uint64_t born_us; ///< Older blocks were inherited.
	uint64_t collected_us[GC_HEAP_COUNT]; ///< Older blocks have been through a collection. 0 if unknown.
	uint64_t julia_trigger; ///< The address of one older block that Julia's collection did not look at,
				///< or 0.
	struct address_ranges modules, pools; ///< Tidy.
	struct mapped_ranges mappings; ///< With the same numbers of sites as the blocks.
	struct allocator_ranges allocators;
	/// May be NULL. What a walk of the heap has shown; see spans.h. Globals and stacks override them.
	const struct spans *known_spans;
	bool has_older_mappings; ///< All its blocks are known, but not what it mapped before an attach.
	bool gaps_unknown;
};

/// Rows as in a profile, but for one ledger: no row refers to it, and tiles count heaps from 0.
struct attribution {
	struct ledger ledger;
	ARRAY(struct site_rss) site_rss_rows;
	ARRAY(struct heap) heaps;
	ARRAY(struct tile) tiles;
	struct ledger_items items;
	bool has_inherited; ///< Blocks, that is.
};

/// Leaves the ledger's process, occasion, time, files and shared memory to the caller. With `alone`, forked
/// pages count in full, and inherited blocks are left to their maker's rows. Any thread may call it.
struct attribution *attribution_new(const struct attribution_input *input, bool alone);
struct attribution *attribution_copy(const struct attribution *attribution);
void attribution_free(struct attribution *attribution);
DEFINE_DROP(attribution)
