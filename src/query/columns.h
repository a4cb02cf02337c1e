/// Several metrics of the same sites, side by side.
#pragma once

#include "query/groups.h"

struct metric_column {
	struct query query; ///< Borrowed, with a metric of its own.
	struct value *values; ///< By row of a grouping; NULL until metric_columns_sum().
};

/// A zeroed one is empty.
struct metric_columns {
	struct metric_column *items;
	size_t count, capacity;
};

/// Appends a column for `metric`, if the profile can answer it.
void metric_columns_add(struct metric_columns *columns, const struct query *query,
			const struct metric *metric);
/// Every metric that the profile can answer. With `own_first`, the query's own comes first.
struct metric_columns metric_columns_all(const struct query *query, bool own_first);
/// Fills in the values of each column.
void metric_columns_sum(struct metric_columns *columns, enum grouping grouping);
void drop_metric_columns(struct metric_columns *columns);
