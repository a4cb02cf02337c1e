/// Finds the stacks of a process's threads. The list of mappings does not show them: from glibc 2.42 on, a
/// stack and its guard page are one mapping, which merges with its neighbours.
#pragma once

#include "base/address_ranges.h"
#include "base/proc.h"

/// Appends the stack of each living thread but the first, in order, if it has a guard page below it. It needs
/// only the right to read the process's `pagemap`.
void thread_stacks_find(int32_t pid, int pagemap_fd, bool has_swap, const struct proc_areas *areas,
			struct address_ranges *out);
