/// Says of each address outside the blocks whether it is a root, and whose.
#pragma once

#include "account/placement.h"
#include "base/address_ranges.h"
#include "base/proc.h"
#include "wire/scan.h"

enum territory_kind {
	TERRITORY_NO_ROOT, ///< Ours, the allocator's, or the dead part of a stack.
	TERRITORY_GLOBALS,
	TERRITORY_STACK,
	TERRITORY_THREAD_LOCALS,
	TERRITORY_MAPPING,
};

struct territory {
	uint64_t start, end;
	enum territory_kind kind;
	uint32_t index; ///< Of the placement, the thread or the area.
};

/// Sorted, and without overlaps.
struct territories {
	struct territory *items;
	size_t count, capacity;
};

/// A stopped process.
struct landscape {
	int memory_fd;
	struct proc_areas areas;
	ARRAY(struct placement) placements;
	ARRAY(struct scan_thread) threads;
	ARRAY(uint64_t) handles; ///< Of all the threads that it is known to have had.
	bool threads_unknown;
	bool gaps_unknown; ///< The heap has blocks that were not recorded.
};

void drop_landscape(struct landscape *landscape);
/// Whether an area may hold pointers of the program's, and is safe to read.
bool area_is_scanned(const struct proc_area *area);
/// The first area that ends above `address`, or NULL.
const struct proc_area *landscape_area(const struct landscape *landscape, uint64_t address);

/// Covers every area that is scanned.
void territories_draw(const struct landscape *landscape, struct territories *out);
/// The index of the first that ends above `address`.
size_t territories_find(const struct territories *territories, uint64_t address);
