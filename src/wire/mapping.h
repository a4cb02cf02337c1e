/// Changes to an address space, as the agent's hooks and the tracer of system calls both describe them.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>

enum mapping_kind {
	MAPPING_ANONYMOUS,
	MAPPING_FILE, ///< A private mapping of a file.
	MAPPING_SHARED, ///< Of a file or not.
	MAPPING_BREAK,
	MAPPING_KIND_COUNT,
};

enum mapping_action {
	MAPPING_MAP, ///< After the call. Replaces whatever was there.
	MAPPING_UNMAP, ///< Before the call: afterwards, another thread may be given the addresses.
	MAPPING_MOVING, ///< Before `mremap`, with the range that it releases if it succeeds.
	MAPPING_MOVED, ///< After it has succeeded, with the new range.
};

struct mapping_change {
	uint64_t start, bytes;
	uint8_t action, kind;
	uint16_t slot; ///< In a ring, that of the RECORD_SITE of a new range.
};

enum allocator_fact {
	ALLOCATOR_RANGE, ///< The allocator at `code` has mapped the range. With a `code` of 0, it is
			 ///< unmapped.
	ALLOCATOR_OF_MALLOC, ///< `code` is in the file whose malloc() the program calls.
	ALLOCATOR_FREES_LAZILY, ///< The process has used MADV_FREE.
};

/// RECORD_ALLOCATOR: what the collector needs to tell an allocator's free memory from other memory.
struct allocator_record {
	uint64_t fact, code, start, bytes;
};

static inline enum mapping_kind mapping_kind_of(uint64_t flags)
{
	return flags & MAP_SHARED ? MAPPING_SHARED : flags & MAP_ANONYMOUS ? MAPPING_ANONYMOUS : MAPPING_FILE;
}

static inline uint64_t mapping_round(uint64_t bytes, uint64_t page_bytes)
{
	return (bytes + page_bytes - 1) & -page_bytes;
}

/// False for arguments that `munmap` refuses.
static inline bool mapping_can_unmap(uint64_t start, uint64_t bytes, uint64_t page_bytes)
{
	const uint64_t address_limit = UINT64_C(1) << 56;
	return start % page_bytes == 0 && bytes && start < address_limit && bytes < address_limit >> 9;
}

/// How much of the old range `mremap` releases.
static inline uint64_t mapping_released_by_move(uint64_t old_bytes, uint64_t flags, uint64_t page_bytes)
{
	const uint64_t dont_unmap = 4; // Older headers lack MREMAP_DONTUNMAP.
	return flags & dont_unmap ? 0 : mapping_round(old_bytes, page_bytes);
}

static inline struct mapping_change mapping_move_break(uint64_t from, uint64_t to)
{
	return to > from ? (struct mapping_change){ from, to - from, MAPPING_MAP, MAPPING_BREAK }
			 : (struct mapping_change){ to, from - to, MAPPING_UNMAP };
}
