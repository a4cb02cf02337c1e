/// What an agent tells the collector when its process is ready to be scanned for leaks.
#pragma once

#include <stdint.h>

enum {
	SCAN_REGISTER_WORDS = 96,
	SCAN_MAX_THREADS = 1 << 15,
};

/// The roots that only the thread itself can find.
struct scan_thread {
	int32_t tid;
	_Atomic uint32_t is_stopped; ///< If not, all that follows is unknown.
	char name[16];
	uint64_t handle; ///< Its pthread_t.
	uint64_t stack_pointer; ///< Nothing below it is in use.
	uint64_t locals_start, locals_end; ///< Its static thread-local storage.
	uint64_t
		descriptor_end; ///< If its variables lie above its descriptor, where they start; otherwise 0.
	uint64_t registers[SCAN_REGISTER_WORDS];
};

enum scan_flag {
	SCAN_AT_END = 1 << 0,
	SCAN_THREADS_UNKNOWN = 1 << 1, ///< The list may lack some.
	SCAN_INSIDE_ALLOCATOR = 1 << 2, ///< A thread had to be stopped there.
	SCAN_OTHER_ALLOCATOR = 1 << 3, ///< `malloc` is not glibc's.
};

/// RECORD_SCAN. All threads wait until the collector stores `ticket` in the ring's `answered`.
struct scan_record {
	uint64_t threads; ///< The address of `thread_count` of them. The caller is the first.
	uint32_t thread_count;
	uint32_t ticket;
	uint32_t flags;
	int32_t tid; ///< The caller's, as the collector sees it; 0 if unknown.
};
