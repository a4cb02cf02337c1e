/// Copies what a scan needs to know of a process out of the recording, so that a worker can go on alone.
#pragma once

#include "account/heap_copy.h"
#include "collect/processes/process_tree.h"
#include "graph/scan.h"

/// Whether it has any blocks that it has not inherited.
bool image_has_own_blocks(const struct image *image);
/// Sets all inputs of the scan but its `index`, which comes from `copy`, and what is read from the process.
void scan_inputs_copy(struct scan *scan, const struct accounts *accounts, const struct image *image,
		      const struct heap_copy *copy, const struct address_ranges *runtime_pools,
		      bool wants_graph);
