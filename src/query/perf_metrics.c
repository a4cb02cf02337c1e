/// Computes the metrics of perf's events. Such a site keeps its samples and their periods in `allocated`.
#include "query/perf_metrics.h"

#include "query/query.h"

static struct error *check_sampled(const struct query *query)
{
	return query_resource(query)->perf_kind
		       ? NULL
		       : error_new("the metric '%s' is for recordings of perf's", query->metric->name);
}

static struct error *check_faults(const struct query *query)
{
	return query_resource(query)->perf_kind == PERF_KIND_FAULTS
		       ? NULL
		       : error_new("the metric 'touched' is for recordings of 'perf record -e page-faults'");
}

static struct amount measure_samples(const struct query *query, uint32_t site)
{
	return (struct amount){ .count = query->profile->sites.items[site].allocated.count };
}

static struct amount measure_period(const struct query *query, uint32_t site)
{
	return (struct amount){ .count = query->profile->sites.items[site].allocated.bytes };
}

static struct amount measure_touched(const struct query *query, uint32_t site)
{
	uint64_t faults = measure_period(query, site).count;
	return (struct amount){ faults, faults << query->profile->sites.items[site].page_shift };
}

const struct metric metric_samples = {
	.name = "samples",
	.summary = "samples that perf took",
	.heading = "Where the samples were taken",
	.traits = METRIC_COUNTS | METRIC_NO_BYTES,
	.check = check_sampled,
	.measure = measure_samples,
};

const struct metric metric_period = {
	.name = "period",
	.summary = "the events that perf's samples stand for; nanoseconds for a clock",
	.heading = "Where the events happened",
	.traits = METRIC_COUNTS | METRIC_NO_BYTES,
	.check = check_sampled,
	.measure = measure_period,
};

const struct metric metric_touched = {
	.name = "touched",
	.summary = "bytes of the pages on which perf saw a fault",
	.heading = "Who first touched the memory",
	.check = check_faults,
	.measure = measure_touched,
};
