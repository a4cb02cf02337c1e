/// Lists the blocks that are in use in a process or a core file, from the structures of glibc's malloc and of
/// CPython's pymalloc. It needs no symbols, and trusts nothing that it reads.
#pragma once

#include "base/address_ranges.h"
#include "base/proc.h"
#include "graph/process/memory_source.h"

struct heap_walk_input {
	struct memory_source *source;
	const struct proc_areas *areas;
	const uint64_t *thread_pointers; ///< Of the threads that are known.
	size_t thread_count;
	bool is_cut_off; ///< Much of the memory may be missing, as from a core that was not written whole.
	/// May be NULL. Called about once for each megabyte, with the bytes of heap that have been passed.
	void (*progress)(void *context, uint64_t done_bytes);
	void *context;
};

struct walked_block {
	uint64_t start;
	uint64_t size : 63, is_python : 1; ///< The size is what malloc_usable_size() would say.
};

/// A stretch of addresses that glibc has divided into chunks.
struct heap_segment {
	uint64_t start, end;
	bool is_main; ///< Otherwise it belongs to an arena for threads.
};

/// A place where the allocator's structures contradict each other.
struct heap_fault {
	uint64_t address; ///< 0 if only a total is wrong.
	char *text; ///< A clause, with the address.
};

/// All lists but `faults` are sorted by address.
struct heap_walk {
	ARRAY(struct walked_block) blocks;
	ARRAY(struct heap_segment) segments;
	struct address_ranges mapped_chunks; ///< The mappings of the blocks that have one each.
	struct address_ranges pools; ///< pymalloc's.
	/// The parts of segments that were not walked: what is damaged or missing, and what the program took
	/// with sbrk().
	struct address_ranges skipped;
	uint64_t walked_bytes; ///< Of the segments, mapped chunks and pools together.
	uint64_t missed_bytes; ///< Of the heap, as far as that is known.
	uint64_t free_bytes; ///< Of the chunks and the pools' blocks that are free, whether in RAM or not.
	uint32_t arena_count;
	bool has_main_arena; ///< Otherwise the process has not used glibc's malloc, or libc's data is
			     ///< missing.
	bool has_locked_arena;
	ARRAY(struct heap_fault) faults; ///< The first few.
	uint64_t fault_count;
};

/// `*out` must be zeroed. The process should be stopped, with no thread inside the allocator; otherwise the
/// result may have faults.
void heap_walk_read(const struct heap_walk_input *input, struct heap_walk *out);
void drop_heap_walk(struct heap_walk *walk);
