/// A census together with the live blocks that explain it. It goes from the draining thread to a worker for
/// the census, back for the blocks, to a worker for the inventories, and back into the archive.
#pragma once

#include "account/heap_copy.h"
#include "collect/processes/process_tree.h"
#include "collect/resident/archive.h"
#include "collect/resident/census.h"
#include "collect/resident/ranges.h"

/// Goes with the census's subject of the same index.
struct specimen {
	uint32_t row; ///< Of the process. Only the draining thread uses it.
	uint32_t image; ///< Its number; 0 without an agent.
	uint64_t live_bytes; ///< When the inspection began.
	struct heap_copy *copy;
	struct evidence evidence;
	struct mapped_ranges ranges; ///< Taken with `copy`, and with its numbers of sites.
	bool wants_end;
	struct inventory *together, *alone;
};

struct inspection {
	struct collector *collector;
	struct census census;
	ARRAY(struct specimen) specimens;
	uint64_t time;
	bool is_peak, is_moment;
	bool has_blocks;
	bool is_deferred; ///< Its inventories were put off, in case a higher peak should come.
	uint64_t inventory_ns;
};

/// Of all processes that are running a program. `own` is a guess for agents that were never measured.
struct inspection *inspection_new(struct collector *collector, struct own_bytes own);
void inspection_free(struct inspection *inspection);

/// NULL if the specimen's address space has gone, or has no agent.
struct image *inspection_image(const struct inspection *inspection, const struct specimen *specimen);
/// Copies the live blocks of every specimen, or of those that want an end.
void inspection_copy_blocks(struct inspection *inspection, bool of_all);
/// How much the specimens' heaps have shrunk since the inspection began.
uint64_t inspection_freed_bytes(const struct inspection *inspection);

/// How much of the live tables has had to be copied because the inspection holds them.
uint64_t inspection_copied_bytes(const struct inspection *inspection);

/// On the draining thread, on any thread, and on the draining thread again.
void inspection_prepare_inventories(struct inspection *inspection);
void inspection_take_inventories(struct inspection *inspection);
void inspection_file_inventories(struct inspection *inspection, struct archive *archive);
