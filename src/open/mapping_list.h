/// What a process of another tool's recording had mapped, for finding the file behind an address.
#pragma once

#include "base/array.h"

struct file_mapping {
	uint64_t start, end, offset;
	uint32_t file; ///< As code_files_add() gave it, or 0 for memory that is no code.
};

/// An ARRAY, sorted and without overlaps.
struct mapping_list {
	struct file_mapping *items;
	size_t count, capacity;
};

/// Replaces whatever was at those addresses.
void mapping_list_put(struct mapping_list *list, struct file_mapping mapping);
/// NULL if nothing is there. The result is good until the list changes.
const struct file_mapping *mapping_list_find(const struct mapping_list *list, uint64_t address);
