/// Defines the metrics, such as `peak` and `calls`, and computes them for each allocation site.
#include "query/metric.h"

#include "query/choices.h"
#include "query/leaks.h"
#include "query/own_peak.h"
#include "query/perf_metrics.h"
#include "query/resident.h"
#include "query/usage.h"

#include <strings.h>

/// Adds up the cells of a site that were born in the window, and that `counts` accepts.
static inline struct amount sum_cells(const struct query *query, uint32_t site,
				      bool (*counts)(const struct query *, const struct cell *))
{
	struct amount sum = { 0 };
	struct cell_span cells = analysis_cells(query->analysis, site);
	for (const struct cell *cell = cells.first; cell != cells.end; cell++) {
		if (cell->born >= query->window.from.moment && cell->born < query->window.to.moment &&
		    counts(query, cell)) {
			sum.count += cell->count;
			sum.bytes += cell->bytes;
		}
	}
	return sum;
}

static bool is_any(const struct query *query, const struct cell *cell)
{
	(void)query, (void)cell;
	return true;
}

static bool is_unfreed(const struct query *query, const struct cell *cell)
{
	(void)query;
	return cell->fate == FATE_UNFREED || cell->fate == FATE_LIVE;
}

static bool is_temporary(const struct query *query, const struct cell *cell)
{
	(void)query;
	return cell->fate == FATE_TEMPORARY;
}

static bool is_live(const struct query *query, const struct cell *cell)
{
	return cell->died >= query->window.to.moment;
}

static bool is_in_use(const struct query *query, const struct cell *cell)
{
	(void)query;
	return cell->fate == FATE_LIVE;
}

static const struct site *site_of(const struct query *query, uint32_t site)
{
	return &query->profile->sites.items[site];
}

static struct amount measure_allocated(const struct query *query, uint32_t site)
{
	return query->window.whole ? site_of(query, site)->allocated : sum_cells(query, site, is_any);
}

static struct amount measure_peak(const struct query *query, uint32_t site)
{
	return site_of(query, site)->at_peak;
}

static struct amount measure_unfreed(const struct query *query, uint32_t site)
{
	return query->window.whole ? site_of(query, site)->unfreed : sum_cells(query, site, is_unfreed);
}

static struct amount measure_live(const struct query *query, uint32_t site)
{
	if (window_is_peak(&query->window))
		return measure_peak(query, site);
	if (query->window.to.moment == query->profile->moments.count - 1)
		return measure_unfreed(query, site);
	struct amount live;
	if (!query->window.from.moment &&
	    live_index_find(query->analysis->live_index, site, query->window.to.moment, &live))
		return live;
	return sum_cells(query, site, is_live);
}

static struct amount measure_in_use(const struct query *query, uint32_t site)
{
	return sum_cells(query, site, is_in_use);
}

static struct amount measure_temporary(const struct query *query, uint32_t site)
{
	return (struct amount){ .count = query->window.whole ? site_of(query, site)->temporary_count
							     : sum_cells(query, site, is_temporary).count };
}

const struct metric metric_calls = {
	.name = "calls",
	.summary = "successful allocations",
	.heading = "Who allocated most often",
	.needs = MISSING_ALLOCATED | MISSING_BLOCKS,
	.traits = METRIC_COUNTS | METRIC_WINDOW,
	.measure = measure_allocated,
};

const struct metric metric_bytes = {
	.name = "bytes",
	.summary = "bytes requested in total",
	.heading = "Who allocated most in total",
	.needs = MISSING_ALLOCATED,
	.traits = METRIC_WINDOW,
	.measure = measure_allocated,
};

const struct metric metric_peak = {
	.name = "peak",
	.summary = "bytes live when all processes together held most",
	.heading = "Who had the heap's peak",
	.needs = MISSING_PEAK,
	.traits = METRIC_HELD,
	.measure = measure_peak,
};

const struct metric metric_live = {
	.name = "live",
	.summary = "bytes live --at a moment, or allocated after --from and live at --to",
	.heading = "Who had memory in use",
	.needs = MISSING_LIVE,
	.traits = METRIC_AT | METRIC_WINDOW | METRIC_HELD,
	.measure = measure_live,
};

const struct metric metric_in_use = {
	.name = "in use",
	.traits = METRIC_HELD,
	.measure = measure_in_use,
};

const struct metric metric_unfreed = {
	.name = "unfreed",
	.summary = "bytes live when their process ended",
	.heading = "Who left it unfreed",
	.needs = MISSING_UNFREED,
	.traits = METRIC_WINDOW,
	.measure = measure_unfreed,
};

const struct metric metric_temporary = {
	.name = "temporary",
	.summary = "allocations freed before their thread made another",
	.heading = "Who made temporary blocks",
	.needs = MISSING_TEMPORARY,
	.traits = METRIC_COUNTS | METRIC_NO_BYTES | METRIC_WINDOW,
	.measure = measure_temporary,
};

const struct metric *const metrics[] = {
	&metric_peak,      &metric_live,     &metric_unfreed, &metric_lost,   &metric_calls,   &metric_bytes,
	&metric_temporary, &metric_resident, &metric_pinned,  &metric_read,   &metric_written, &metric_unread,
	&metric_idle,      &metric_own_peak, &metric_samples, &metric_period, &metric_touched,
};
const size_t metric_count = LENGTH(metrics);

struct error *metric_named(const char *name, const struct metric **out)
{
	SCOPED(choices) struct choices choices = { 0 };
	for (size_t i = 0; i < metric_count; i++) {
		if (strcasecmp(metrics[i]->name, name) == 0) {
			*out = metrics[i];
			return NULL;
		}
		choices_add(&choices, metrics[i]->name);
	}
	return choices_refuse(&choices, "metric", name);
}
