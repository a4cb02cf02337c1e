/// The state of one walk over a process's heaps, and the steps that the files of this folder contribute.
#pragma once

#include "base/macros.h"
#include "base/map.h"
#include "inspect/heap/heap_walk.h"
#include "inspect/heap/reader.h"

enum {
	WALK_PAGE_BYTES = 4096, ///< The real page size is a multiple.

	CHUNK_HEADER_BYTES = 16,
	MIN_CHUNK_BYTES = 32,
	// The flags in a chunk's size.
	PREVIOUS_IN_USE = 1,
	IS_MAPPED = 2,
	IN_THREAD_ARENA = 4,
	CHUNK_FLAGS = 7,

	BIN_COUNT = 127,
	FAST_BIN_COUNT = 10,
};

/// A block starts at `next`. Its last word is the following chunk's `previous_size`.
struct chunk {
	uint64_t previous_size, size;
	uint64_t next, previous; ///< In its bin, while it is free.
};

/// What is known of one of glibc's `struct malloc_state`.
struct arena {
	uint64_t address, top, system_bytes;
	uint64_t bins; ///< The address of the first pair of links.
	uint64_t next, end; ///< The following arena, and the end of the structure.
	uint64_t fast_bins[FAST_BIN_COUNT]; ///< Zeroes from glibc 2.43 on, which has none.
	bool is_locked, is_contiguous;
};

/// A segment that an arena leads to.
struct known_segment {
	struct heap_segment range;
	uint64_t first_chunk;
	uint64_t top; ///< The free chunk at its end; 0 if it is unknown, or lies in another segment.
	bool is_open_ended; ///< `range.end` is only a limit, and the walk finds the real one.
};

struct walker {
	const struct heap_walk_input *input;
	struct heap_walk *walk;
	struct memory_reader reader;
	uint64_t done_bytes, reported_bytes;

	ARRAY(struct arena) arenas; ///< The main one is the first, if it was found.
	ARRAY(struct known_segment) segments; ///< Sorted.
	bool knows_totals; ///< libc's own count of the mapped chunks was found.
	uint64_t expected_mapped_bytes, mapped_bytes;
	uint64_t main_bytes; ///< Of the main arena's segments so far.

	/// Of the free chunks' addresses, and of their two links. With the bins' heads, all three are equal.
	struct {
		uint64_t addresses, nexts, previouses;
	} sums;
	struct map thread_words; ///< What the threads' variables point to.
	ARRAY(uint64_t) tcaches; ///< The blocks that look like a thread's cache.
};

PRINTF(3) void walker_add_fault(struct walker *walker, uint64_t address, const char *format, ...);
void walker_report_progress(struct walker *walker);

static inline uint64_t chunk_bytes(uint64_t size_word)
{
	return size_word & ~(uint64_t)CHUNK_FLAGS;
}

/// Fills in `arenas`, `segments` and the expected totals.
void glibc_find_arenas(struct walker *walker);
/// Whether one of the heaps of an arena for threads starts here. It is for a walk without the main arena.
bool glibc_probe_thread_heap(struct walker *walker, uint64_t address, struct known_segment *out);

/// Adds the segment and its blocks, and returns its end.
uint64_t glibc_walk_segment(struct walker *walker, struct known_segment segment);
/// Whether a run of the main arena's chunks starts here.
bool glibc_probe_main_segment(struct walker *walker, uint64_t address, uint64_t limit);
/// If a block with a mapping of its own starts at this page, adds it and returns its end. Otherwise 0.
uint64_t glibc_probe_mapped_chunk(struct walker *walker, uint64_t address, uint64_t limit);

/// Fills in `thread_words`.
void glibc_read_thread_words(struct walker *walker);
/// For each block, as it is found: remembers it if it may be a thread's cache.
void glibc_consider_tcache(struct walker *walker, uint64_t block, uint64_t size);

static inline bool may_be_tcache(uint64_t size)
{
	return size - 0x248 <= 0x308 - 0x248;
}

/// After all segments: takes out the blocks that wait in a thread's cache or a fast bin, and checks the bins.
void glibc_read_free_lists(struct walker *walker);

/// If a pool starts at this page, adds it with its blocks and returns its end. Otherwise 0.
uint64_t pymalloc_probe_pool(struct walker *walker, uint64_t address, uint64_t limit);
