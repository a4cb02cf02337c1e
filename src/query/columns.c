#include "query/columns.h"

#include "base/memory.h"

static bool is_comparable(const struct query *query, const struct metric *metric)
{
	if (metric == query->metric)
		return true;
	if (!query_supports(query, metric))
		return false;
	// Without a moment, what is live is what is unfreed.
	if (!query->window.given)
		return metric != &metric_live;
	return metric == &metric_peak || metric->traits & METRIC_WINDOW;
}

void metric_columns_fill(const struct query *query, enum grouping grouping, struct metric_columns *columns)
{
	for (size_t i = 0; i < metric_count; i++)
		if (is_comparable(query, metrics[i]))
			array_add(columns, { query_with_metric(query, metrics[i]),
					     NEW_ARRAY(struct value, group_count(query, grouping)) });
	ARRAY_EACH(site, &query->sites) {
		uint32_t row = group_of(query, grouping, *site);
		ARRAY_EACH(column, columns)
			query_add(&column->query, *site, &column->values[row]);
	}
}

void drop_metric_columns(struct metric_columns *columns)
{
	ARRAY_EACH(column, columns)
		free(column->values);
	array_free(columns);
}
