/// The ranks of a parallel job, each with all of its processes.
#pragma once

#include "query/groups.h"

struct rank {
	int32_t number;
	text_id host;
	/// The own peaks of its processes, added up. Most ranks have one process.
	uint64_t heap_peak_bytes, resident_peak_bytes;
	ARRAY(uint32_t) processes;
};

/// In the order of their numbers.
struct ranks {
	ARRAY(struct rank) list;
};

/// Of the selected processes. Empty outside a job.
struct ranks *ranks_new(const struct query *query);
void ranks_free(struct ranks *ranks);
DEFINE_DROP(ranks)

/// `by_process` is from groups_values().
struct value rank_value(const struct rank *rank, const struct value *by_process);
