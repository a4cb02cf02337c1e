/// Adds up a query by MPI rank and by host, and tells how a figure varies over the ranks.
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

/// How a figure varies over the ranks.
struct spread {
	uint64_t least, median, most; ///< Of an even number of ranks, the median is the lower one.
	size_t largest; ///< The place in the list of a rank that has the most.
};

/// `figures` has one for each rank, of which there is at least one. They are sorted on the way.
struct spread spread_of(uint64_t *figures, size_t count);
/// For each of the top `places`, which are by GROUP_OWNER. The caller frees the result.
struct spread *ranks_spreads(const struct ranks *ranks, const struct query *query,
			     const struct groups *places);

struct host {
	text_id name;
	uint64_t weight;
	struct value value;
};

/// What each machine has of a query, largest first.
struct hosts {
	ARRAY(struct host) list;
	size_t omitted_count;
};

struct hosts *hosts_new(const struct query *query, size_t limit);
void hosts_free(struct hosts *hosts);
DEFINE_DROP(hosts)
