/// Adds up a query's metric by process, thread, context or allocating source line.
#pragma once

#include "query/query.h"

enum grouping {
	GROUP_ALL, ///< Everything is in row 0.
	GROUP_PROCESS,
	GROUP_THREAD,
	GROUP_CONTEXT, ///< The innermost one alone. Row 0 is what lies outside any.
	GROUP_OWNER, ///< Rows are labels; see stacks_owner().
};

size_t group_count(const struct query *query, enum grouping grouping);
uint32_t group_of(const struct query *query, enum grouping grouping, uint32_t site);

/// A value for each row. The caller frees them.
struct value *groups_values(const struct query *query, enum grouping grouping);

struct group {
	uint32_t row;
	struct value value;
};

struct groups {
	ARRAY(struct group) top; ///< Largest first. None has a weight of 0.
	struct value rest, total;
	size_t rest_count; ///< How many more rows have any weight.
};

/// The largest `limit` rows.
struct groups *groups_new(const struct query *query, enum grouping grouping, size_t limit);
void groups_free(struct groups *groups);
DEFINE_DROP(groups)

/// The peaks of the selected processes, each at its own time, added up. For the heap only.
struct reading groups_sum_of_peaks(const struct query *query);
/// A figure that the recording kept for a whole process, thread or moment. If the run was sampled, this
/// gives it the largest error that so many bytes can have.
struct reading recorded_bytes(const struct query *query, uint64_t bytes);
/// The peak of the query's resource, whatever else is selected.
struct reading resource_peak(const struct query *query);
/// Whether any process has more than one of the selected threads.
bool has_threaded_process(const struct query *query);

/// The program as it was called, without its folder: "python3". The caller frees these.
char *process_name(const struct profile *profile, uint32_t process);
/// "outer/inner".
char *context_path(const struct profile *profile, uint32_t context);
