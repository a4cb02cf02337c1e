/// The profile's tables about memory outside the heap: thread stacks, global variables, and dumps of the
/// state of each page.
#pragma once

#include "profile/code.h"

/// All frames of a thread's deepest stack that are at one address. Sorted by thread, outermost first.
struct deep_frame {
	uint32_t thread, frame;
	uint64_t count, bytes;
};

/// The variables of one binary together.
struct data_segment {
	uint32_t module;
	uint64_t bytes; ///< Of its writable segments.
	uint64_t thread_local_bytes; ///< For each thread.
	uint8_t measured; ///< 0 if its pages could not be looked at.
	uint8_t in_full; ///< List small variables too, and find their lines whatever it takes.
};

/// Pages of a binary's writable segments that were resident when any of its processes ended. Sorted.
struct data_run {
	uint32_t module;
	uint64_t address, bytes; ///< As the ELF file numbers them.
};

struct variable {
	uint32_t module;
	text_id name, file; ///< `file` is empty if unknown.
	uint32_t line;
	uint64_t bytes;
	uint64_t resident_bytes; ///< Of one copy.
	uint8_t is_thread_local;
};

/// The state of one process's pages at one time.
struct page_dump {
	int32_t pid;
	text_id command;
	uint64_t time;
	uint8_t at_end; ///< Otherwise at the snapshot of that time.
};

/// One line of /proc/PID/maps. Sorted by dump and address.
struct page_area {
	uint32_t dump;
	uint64_t start, bytes;
	text_id permissions, name;
};

enum page_state {
	PAGE_STATE_ABSENT, ///< Never written, given back, or of a file and not mapped in.
	PAGE_STATE_WRITTEN,
	PAGE_STATE_ZEROED, ///< Written and private, yet it holds only zeroes.
	PAGE_STATE_FORKED, ///< Shared with a relative until either writes to it.
	PAGE_STATE_FILE, ///< Of a file or of shared memory.
	PAGE_STATE_SWAPPED,
	PAGE_STATE_COUNT,
};

/// Neighbouring pages in one state. Sorted by area and address; absent pages have no row.
struct page_span {
	uint32_t area;
	uint64_t offset, bytes;
	uint8_t state;
};
