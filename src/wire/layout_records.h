/// The bodies of the records about threads' stacks and binaries' variables.
#pragma once

#include <stdint.h>

enum {
	DEEP_STACK_MAX_FRAMES = 500
};

/// RECORD_DEEP_STACK: the thread is deeper than ever. Its stack is the outermost `kept_depth` frames of the
/// previous such record, then `frames`.
struct deep_stack_record {
	uint32_t kept_depth;
	uint32_t is_instrumented; ///< It was seen on entry to a function, and not at an allocation.
	uint64_t used_bytes;
	struct {
		uint64_t word; ///< As in a RECORD_SITE.
		uint64_t bytes;
	} frames[];
};

/// RECORD_STACK_USE: when a thread starts, and when it or its process ends. A 0 means unknown.
struct stack_use_record {
	uint64_t handle; ///< Its pthread_t.
	uint64_t limit_bytes;
	uint64_t used_bytes; ///< By the deepest stack that was seen.
	uint64_t touched_bytes; ///< From the stack's top to the lowest resident page.
	uint64_t resident_bytes;
};

/// RECORD_GLOBALS: a binary's writable segments, as its process ends. Its RECORD_MODULE has come before.
struct globals_record {
	uint64_t start, end;
	uint64_t bytes, thread_local_bytes; ///< `bytes` leaves out any gap between the segments.
};
