/// Computes several metrics for the same allocation sites.
#include "query/columns.h"

void metric_columns_add(struct metric_columns *columns, const struct query *query,
			const struct metric *metric)
{
	if (metric == query->metric || query_supports(query, metric))
		array_add(columns, { query_with_metric(query, metric) });
}

struct metric_columns metric_columns_all(const struct query *query, bool own_first)
{
	struct metric_columns columns = { 0 };
	if (own_first)
		metric_columns_add(&columns, query, query->metric);
	for (size_t i = 0; i < metric_count; i++)
		if (!own_first || metrics[i] != query->metric)
			metric_columns_add(&columns, query, metrics[i]);
	return columns;
}

void metric_columns_sum(struct metric_columns *columns, enum grouping grouping)
{
	ARRAY_EACH(column, columns)
		column->values = groups_values(&column->query, grouping);
}

void drop_metric_columns(struct metric_columns *columns)
{
	ARRAY_EACH(column, columns)
		free(column->values);
	array_free(columns);
}
