/// Tells the leak scan whether an address outside the heap blocks is a root, and whose.
#pragma once

#include "account/placement.h"
#include "base/address_ranges.h"
#include "base/proc.h"
#include "wire/scan.h"

enum root_kind {
	ROOT_NO_ROOT, ///< Ours, the allocator's, or the dead part of a stack.
	ROOT_GLOBALS,
	ROOT_STACK,
	ROOT_THREAD_LOCALS,
	ROOT_MAPPING,
	ROOT_POOL, ///< What lies between the objects of a pool, such as its header.
};

struct root_range {
	uint64_t start, end;
	enum root_kind kind;
	uint32_t index; ///< Of the placement, the thread or the area.
};

/// Sorted, and without overlaps.
struct root_ranges {
	struct root_range *items;
	size_t count, capacity;
};

/// A stopped process.
struct stopped_process {
	int memory_fd;
	struct proc_areas areas;
	ARRAY(struct placement) placements;
	ARRAY(struct scan_thread) threads;
	ARRAY(uint64_t) handles; ///< Of all the threads that it is known to have had.
	struct address_ranges pools; ///< As the program has declared them, in no order.
	struct address_ranges
		mappings; ///< The program's own, in no order. What it took with sbrk() is among them.
	bool threads_unknown;
	bool gaps_unknown; ///< The heap has blocks that were not recorded.
};

void drop_stopped_process(struct stopped_process *stopped);
/// Whether it is shared, and has no file on a disk.
bool area_is_shared_memory(const struct proc_area *area);
/// Whether an area may hold pointers of the program's, and is safe to read.
bool area_is_scanned(const struct proc_area *area);
/// The first area that ends above `address`, or NULL.
const struct proc_area *stopped_process_area(const struct stopped_process *stopped, uint64_t address);

/// Covers every area that is scanned.
void root_ranges_read(const struct stopped_process *stopped, struct root_ranges *out);
/// The index of the first that ends above `address`.
size_t root_ranges_find(const struct root_ranges *roots, uint64_t address);
