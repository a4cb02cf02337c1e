/// Says what each stretch of a process's anonymous memory is for, from its addresses and those of its
/// threads' stacks.
#pragma once

#include "base/address_ranges.h"
#include "base/proc.h"

enum span_kind {
	SPAN_MAPPING, ///< It may turn out to hold blocks.
	SPAN_MAIN_HEAP,
	SPAN_ARENA,
	SPAN_STACK,
	SPAN_GLOBALS,
};

struct span {
	uint64_t start, end;
	enum span_kind kind;
};

/// Sorted, and without overlaps.
struct spans {
	struct span *items;
	size_t count, capacity;
};

/// `modules` are the extents of the loaded files that an agent has told of. They and `stacks` are sorted.
void spans_find(const struct proc_areas *areas, const struct address_ranges *modules,
		const struct address_ranges *stacks, struct spans *out);
