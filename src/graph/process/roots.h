/// Describes a stopped process, and tells whether an address outside its heap blocks is a root, and whose.
#pragma once

#include "account/placement.h"
#include "base/address_ranges.h"
#include "base/proc.h"
#include "graph/process/block_index.h"
#include "graph/process/kernel_roots.h"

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
	struct memory_source *memory; ///< Borrowed, and not used once the process has been read.
	struct proc_areas areas;
	ARRAY(struct placement) placements;
	ARRAY(struct scan_thread) threads;
	ARRAY(uint64_t) handles; ///< Of all the threads that it is known to have had.
	struct address_ranges pools; ///< As the program has declared them, in no order.
	struct address_ranges
		mappings; ///< The program's own, in no order. What it took with sbrk() is among them.
	struct address_ranges heaps; ///< The allocator's own, as a walk of it has shown.
	bool threads_unknown;
	bool gaps_unknown; ///< The heap has blocks that were not recorded.
	struct kernel_roots kernel_roots;
	struct root_ranges roots; ///< From root_ranges_read().
};

void drop_stopped_process(struct stopped_process *stopped);
bool is_libc(const char *path);
/// Whether it is shared, and has no file on a disk.
bool area_is_shared_memory(const struct proc_area *area);
/// Whether an area may hold pointers of the program's, and is safe to read.
bool area_is_scanned(const struct proc_area *area);
/// The first area that ends above `address`, or NULL.
const struct proc_area *stopped_process_area(const struct stopped_process *stopped, uint64_t address);

/// Fills in `roots`, which then covers every area that is scanned.
void root_ranges_read(struct stopped_process *stopped);
/// The index of the first that ends above `address`.
size_t root_ranges_find(const struct root_ranges *roots, uint64_t address);
/// Whether a root's word at `address`, which points into `target`, is only one of malloc's own.
bool root_is_bin_pointer(const struct stopped_process *stopped, uint64_t address, uint64_t word,
			 const struct graph_block *target);
