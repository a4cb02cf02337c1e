/// The profile's tables about resident memory (RSS). A ledger divides one process's resident bytes by cause.
/// heaptally's own memory is in none of them.
#pragma once

#include "profile/history.h"

/// The whole process tree. `peak_bytes` is 0 if nothing was measured.
struct rss_summary {
	/// The most that all processes held together, with each shared page once.
	uint64_t peak_bytes, peak_time;
	uint64_t peak_anonymous_bytes; ///< The same without the pages of files; perhaps at another time.
	uint64_t limit_bytes; ///< Of the tightest cgroup; 0 if there is none.
	uint64_t system_bytes; ///< The machine's RAM.
	uint32_t oom_kill_count; ///< Processes of the cgroup that the kernel killed during the run.
	uint8_t traced; ///< The peaks come from tracing system calls, and are exact to the page.
};

enum ledger_part {
	LEDGER_LIVE, ///< The requested bytes of live blocks.
	LEDGER_OVERHEAD, ///< The allocator's headers and rounding.
	LEDGER_KEPT, ///< Freed, but still in the allocator's hands.
	LEDGER_RUNTIME_SLACK, ///< A runtime's pools, less the live objects in them.
	LEDGER_MAPPINGS, ///< Anonymous memory outside every heap.
	LEDGER_STACKS,
	LEDGER_GLOBALS,
	LEDGER_FILES,
	LEDGER_SHARED,
	LEDGER_UNEXPLAINED,
	LEDGER_PART_COUNT,
};

enum occasion {
	OCCASION_PEAK, ///< A page that several processes share is divided among them.
	OCCASION_END, ///< Just before the process ended. Every page that it mapped counts in full.
	OCCASION_MOMENT, ///< At the mark or snapshot that has the same `time`. Pages count as at the peak.
};

enum ledger_flag {
	LEDGER_ESTIMATED = 1 << 0, ///< `live` is scaled up from samples.
	/// Not every block was known, so the space between the known ones is unexplained, and not kept.
	LEDGER_GAPS_UNKNOWN = 1 << 1,
	LEDGER_ITEMIZED = 1 << 2, ///< It may have rows in `ledger_items`. Older profiles have none.
	LEDGER_COUNTS_COPIES = 1 << 3, ///< `copied` was measured.
	LEDGER_COUNTS_UNCOLLECTED = 1 << 4, ///< Its `site_rss` rows have `since_gc_bytes`.
	LEDGER_COUNTS_GARBAGE = 1 << 5, ///< A graph of the same moment has told `garbage`.
};

/// What the resident bytes of one process were on one occasion.
struct ledger {
	uint32_t process;
	uint8_t occasion, flags;
	uint64_t time;
	union {
		uint64_t parts[LEDGER_PART_COUNT];
		struct {
			uint64_t live, overhead, kept, runtime_slack, mappings, stacks, globals, files,
				shared, unexplained;
		};
	};
	uint64_t returnable; ///< The part of `kept` that malloc_trim() would give back.
	uint64_t lazy_free; ///< What was given up with MADV_FREE, in whichever parts. The kernel may take it.
	/// Pages that an older process has too, in another copy, because one of them wrote after a fork.
	uint64_t copied;
	uint64_t garbage; ///< The part of `runtime_slack` that is objects which nothing reaches.
	text_id command; ///< At the peak: the process's title or command line of that time. Otherwise 0.
};

/// A piece of a ledger's part that has a name or a maker: what one allocator keeps, the anonymous mappings of
/// one site, a mapped file, or shared memory.
struct ledger_item {
	uint32_t ledger;
	uint32_t site; ///< That made the mapping, or 0.
	text_id name; ///< Of the allocator, of the file, or of what the mapping is for; or 0.
	uint8_t part;
	uint64_t bytes;
	uint64_t unused_bytes; ///< In `kept`: the part that the allocator could give back.
};

/// The runtimes whose objects die only in a garbage collection.
enum gc_heap {
	GC_HEAP_R,
	GC_HEAP_JULIA,
	GC_HEAP_COUNT,
};

/// A site's resident bytes in one ledger. Sorted by site; several rows of one site and ledger add up.
struct site_rss {
	uint32_t site, ledger;
	struct amount asked; ///< Its live blocks.
	uint64_t resident_bytes; ///< How much of them was in RAM.
	/// The blocks that lie just above freed memory and so keep it from being returned, and the size of
	/// that memory.
	struct amount pinned;
	uint64_t pinning_bytes; ///< The size of those blocks themselves.
	uint64_t copied_bytes; ///< How much of its inherited blocks lay on the ledger's `copied` pages.
	uint64_t garbage_bytes; ///< The part of `resident_bytes` that is the ledger's `garbage`, and not
				///< `live`.
	/// The part of `resident_bytes` that was allocated after each runtime's latest collection, whether or
	/// not the blocks are its objects. It is 0 in a process without that runtime.
	union {
		uint64_t since_gc_bytes[GC_HEAP_COUNT];
		struct {
			uint64_t since_r_gc_bytes, since_julia_gc_bytes;
		};
	};
};

enum heap_kind {
	HEAP_MAIN, ///< The one that brk() moves.
	HEAP_ARENA, ///< One that glibc made for threads.
	HEAP_OTHER, ///< A mapping of another allocator.
};

/// A stretch of addresses in which an allocator places blocks. Only a ledger's largest have rows.
struct heap {
	uint32_t ledger;
	uint8_t kind;
	uint64_t start, bytes;
	uint64_t tile_bytes; ///< A power of two, and at least a page.
	uint64_t used_bytes, kept_bytes, returnable_bytes; ///< All resident. Used is live plus overhead.
};

/// The resident bytes in a heap's `index`th run of `tile_bytes`. Sorted by heap; empty tiles have no row.
struct tile {
	uint32_t heap, index;
	uint64_t used_bytes, kept_bytes;
	uint64_t block_count; ///< The known live blocks that reach into it.
	/// Of those, the one that pins most, or else the largest: its site, its size, and what it pins.
	uint32_t site;
	uint64_t block_bytes, pinned_bytes;
};

/// Adds the blocks of `part`, and takes over its `site` if that block pins more.
static inline void tile_add_blocks(struct tile *tile, const struct tile *part)
{
	bool ahead = part->pinned_bytes != tile->pinned_bytes ? part->pinned_bytes > tile->pinned_bytes
							      : part->block_bytes > tile->block_bytes;
	if (ahead || !tile->block_count) {
		tile->site = part->site;
		tile->block_bytes = part->block_bytes;
		tile->pinned_bytes = part->pinned_bytes;
	}
	tile->block_count += part->block_count;
}

static inline uint64_t ledger_total(const struct ledger *ledger)
{
	uint64_t total = 0;
	for (int part = 0; part < LEDGER_PART_COUNT; part++)
		total += ledger->parts[part];
	return total;
}

static inline void site_rss_add(struct site_rss *sum, const struct site_rss *part)
{
	amount_add(&sum->asked, part->asked);
	sum->resident_bytes += part->resident_bytes;
	amount_add(&sum->pinned, part->pinned);
	sum->pinning_bytes += part->pinning_bytes;
	sum->copied_bytes += part->copied_bytes;
	sum->garbage_bytes += part->garbage_bytes;
	for (int heap = 0; heap < GC_HEAP_COUNT; heap++)
		sum->since_gc_bytes[heap] += part->since_gc_bytes[heap];
}
