/// Keeps the lists of the places where a process's language runtimes and allocators have their memory, for
/// its ledger.
#pragma once

#include "base/map.h"
#include "collect/core/feature.h"
#include "measure/allocator_ranges.h"
#include "measure/resident_pages.h"
#include "profile/resident.h"
#include "wire/mapping.h"
#include "wire/runtimes.h"

/// What is kept with each image for the sake of its ledger.
struct resident_notes {
	/// Where a language runtime keeps its objects, in any order; they may overlap. Whatever is resident
	/// there and in no live block is `runtime_slack`. A forked child starts with its parent's.
	struct address_ranges pools;
	struct allocator_ranges allocators;
	uint64_t collected_us[GC_HEAP_COUNT]; ///< When each runtime last collected its garbage, or 0.
	uint64_t julia_trigger; ///< The address of the block that set off Julia's latest collection, or 0.
	bool frees_lazily; ///< The process has used MADV_FREE.
	struct own_bytes own; ///< As last measured.
	struct map pool_numbers; ///< From the start of a pool to its index plus 1.
};

struct resident_notes *resident_notes_of(const struct collector *collector, struct image *image);
