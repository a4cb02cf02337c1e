/// A census together with the live blocks that explain it. It goes from the draining thread to a worker for
/// the census, back for the blocks, to a worker for the inventories, and back into the archive.
#pragma once

#include "account/heap_copy.h"
#include "collect/processes/process_tree.h"
#include "measure/ledger_store.h"
#include "measure/mapped_ranges.h"
#include "measure/rss_sample.h"

/// Goes with the census's subject of the same index.
struct scanned_process {
	uint32_t row; ///< Of the process. Only the draining thread uses it.
	uint32_t image; ///< Its number; 0 without an agent.
	uint64_t live_bytes; ///< When the inspection began.
	struct heap_copy *copy;
	struct attribution_input input;
	struct mapped_ranges ranges; ///< Taken with `copy`, and with its numbers of sites.
	bool wants_end;
	struct attribution *together, *alone;
};

struct page_scan {
	struct collector *collector;
	struct rss_sample sample;
	ARRAY(struct scanned_process) targets;
	uint64_t time;
	bool is_peak, is_moment;
	bool has_blocks;
	bool is_deferred; ///< Its inventories were put off, in case a higher peak should come.
	uint64_t attribution_ns;
};

/// Of all processes that are running a program. `own` is a guess for agents that were never measured.
struct page_scan *page_scan_new(struct collector *collector, struct own_bytes own);
void page_scan_free(struct page_scan *scan);

/// NULL if the specimen's address space has gone, or has no agent.
struct image *page_scan_image(const struct page_scan *scan, const struct scanned_process *target);
/// Copies the live blocks of every specimen, or of those that want an end.
void page_scan_copy_blocks(struct page_scan *scan, bool of_all);
/// How much the specimens' heaps have shrunk since the inspection began.
uint64_t page_scan_freed_bytes(const struct page_scan *scan);

/// How much of the live tables has had to be copied because the inspection holds them.
uint64_t page_scan_copied_bytes(const struct page_scan *scan);

/// On the draining thread, on any thread, and on the draining thread again.
void page_scan_prepare_attributions(struct page_scan *scan);
void page_scan_take_attributions(struct page_scan *scan);
void page_scan_store_attributions(struct page_scan *scan, struct ledger_store *store);
