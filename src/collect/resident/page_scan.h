/// One measurement of the process tree's resident memory, with the live blocks that explain it. A worker
/// reads /proc, the main thread copies the live tables, another worker attributes the pages to blocks, and
/// the main thread stores the resulting ledgers.
#pragma once

#include "account/heap_copy.h"
#include "collect/processes/process_tree.h"
#include "measure/cgroup.h"
#include "measure/ledger_store.h"
#include "measure/ram_files.h"
#include "measure/rss_sample.h"

/// Goes with the entry of the same index in the sample's `processes`.
struct scanned_process {
	uint32_t row; ///< Of the process. Only the main thread uses it.
	uint32_t image; ///< Its number; 0 without an agent.
	uint32_t lineage; ///< Of its image.
	char *command; ///< When the scan began, like `live_bytes`.
	uint64_t live_bytes;
	struct heap_copy *copy;
	struct attribution_input input;
	bool wants_end;
	struct attribution *together, *alone;
};

struct page_scan {
	struct collector *collector;
	struct rss_sample sample;
	ARRAY(struct scanned_process) targets;
	struct ram_file_reading ram_files;
	struct cgroup_usage cgroup_usage;
	uint64_t time;
	bool is_peak, is_moment;
	bool is_urgent; ///< A checkpoint waits for it.
	bool has_blocks;
	uint64_t copied_heap_bytes; ///< The size of the heaps in the copies of the live blocks.
	bool is_deferred; ///< Its attribution was put off, in case a higher peak should come.
	uint64_t attribution_ns;
};

/// Of all processes that are running a program. `own` is a guess for agents that were never measured.
struct page_scan *page_scan_new(struct collector *collector, struct own_bytes own);
void page_scan_free(struct page_scan *scan);

/// NULL if the process's image has gone, or has no agent.
struct image *page_scan_image(const struct page_scan *scan, const struct scanned_process *target);
/// Copies the live blocks of every process, or of those that are ending and get a ledger for that.
void page_scan_copy_blocks(struct page_scan *scan, bool of_all);
/// The size of the heaps that the scan's ledgers have, or would have if the blocks were copied now.
uint64_t page_scan_heap_bytes(const struct page_scan *scan);
/// How much the processes' heaps have shrunk since the scan began.
uint64_t page_scan_freed_bytes(const struct page_scan *scan);

/// How much of the live tables has had to be copied because the scan shares them.
uint64_t page_scan_copied_bytes(const struct page_scan *scan);

/// These three are called in turn: on the main thread, on any thread, and on the main thread again.
void page_scan_prepare_attributions(struct page_scan *scan);
void page_scan_take_attributions(struct page_scan *scan);
void page_scan_store_attributions(struct page_scan *scan, struct ledger_store *store);
