/// Says what each stretch of a process's anonymous memory is for.
///
/// The kernel joins neighbouring mappings into one line of /proc/PID/maps, so a line proves nothing. The
/// spans are cut from what is known besides: the mappings that were recorded, the threads' stacks, the
/// headers of loaded files, and where heap blocks have been.
#pragma once

#include "measure/attribution.h"

enum span_kind {
	SPAN_UNKNOWN, ///< It may hold blocks to which glibc gave a mapping each.
	SPAN_MAPPING, ///< One that the program or its runtime made.
	SPAN_MAIN_HEAP,
	SPAN_ARENA,
	SPAN_OTHER_HEAP, ///< Of another allocator than glibc's.
	SPAN_STACK,
	SPAN_GLOBALS,
};

struct span {
	uint64_t start, end;
	enum span_kind kind;
	uint32_t site; ///< Of a mapping, or 0.
	const char *name; ///< Of a heap's allocator, or of a mapping's use; or NULL.
};

/// Sorted, and without overlaps.
struct spans {
	struct span *items;
	size_t count, capacity;
};

/// The names last as long as the input's pages.
void spans_find(const struct attribution_input *input, struct spans *out);
