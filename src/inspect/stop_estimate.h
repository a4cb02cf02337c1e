/// Predicts how long a process will be stopped while it is read. The process runs on meanwhile.
#pragma once

#include "graph/process/memory_source.h"

/// For a walk of so much heap.
uint64_t stop_estimate_walk_ns(uint64_t memory_bytes);
/// For a copy of the pointers in it. It reads a few hundred pages, to see how many there are.
uint64_t stop_estimate_pointers_ns(struct memory_source *source, const struct proc_areas *areas,
				   uint64_t memory_bytes);
