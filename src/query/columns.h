/// Several metrics of the same sites, side by side.
#pragma once

#include "query/groups.h"

struct metric_column {
	struct query query; ///< Borrowed, with a metric of its own.
	struct value *values; ///< By row of the grouping.
};

/// A zeroed one is empty.
struct metric_columns {
	struct metric_column *items;
	size_t count, capacity;
};

/// Gives the empty `columns` each metric that says something about the query's stretch of time, in one pass.
void metric_columns_fill(const struct query *query, enum grouping grouping, struct metric_columns *columns);
void drop_metric_columns(struct metric_columns *columns);
