/// Detects a thread in a large read or write, which a ptrace stop would end with only part of its data
/// moved.
#pragma once

#include "base/array.h"

#include <stdbool.h>
#include <stdint.h>

struct transfer_sample {
	int32_t tid;
	uint64_t time_ns;
};

/// Starts zeroed, and is freed as an array.
struct transfer_watch {
	struct transfer_sample *items;
	size_t count, capacity;
	uint64_t started_ns;
};

/// Whether the thread may be in such a call now. It is not disturbed. The kernel names a call only while the
/// thread waits in it, so a running thread is judged by what earlier looks have seen; look often.
bool transfer_is_likely(struct transfer_watch *watch, int32_t tid);
