/// What is kept with each address space for the sake of its ledger.
#pragma once

#include "base/array.h"

struct address_range {
	uint64_t start, end;
};

struct address_ranges {
	struct address_range *items;
	size_t count, capacity;
};

/// The resident memory of the agent, other than its rings.
struct own_bytes {
	uint64_t anonymous, file;
	uint64_t program_shmem; ///< The shared memory that is not our rings.
};

struct resident_notes {
	/// Where a language runtime keeps its objects, in any order; they may overlap. Whatever is resident
	/// there and in no live block is `runtime_slack`. A forked child starts with its parent's.
	struct address_ranges pools;
	/// Set it once some block may be missing from the table, as after a pause, an attach or a filter.
	/// The space between blocks is then unexplained, and not kept. A forked child inherits it.
	bool gaps_unknown;

	uint32_t lineage; ///< The same for all address spaces that may share pages through fork().
	struct own_bytes own; ///< As last measured.
	bool has_write_only; ///< Mappings of the program's own look like the agent's.
};
