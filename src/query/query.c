/// Builds a query from its selectors, time window and metric.
#include "query/query.h"

#include "base/memory.h"
#include "base/text.h"
#include "profile/mappings.h"
#include "profile/schema.h"
#include "query/choices.h"
#include "query/filter.h"
#include "query/own_peak.h"
#include "query/perf_metrics.h"

#include <string.h>
#include <strings.h>

unsigned selection_parts(const struct selection *selection, bool every_metric)
{
	bool at_peak = selection->at && strcmp(selection->at, "peak") == 0 && !every_metric;
	unsigned parts = PART_CORE | PART_NAMES;
	if ((selection->at && !at_peak) || selection->from || selection->to)
		parts |= PART_CELLS;
	for (size_t i = 0; i < metric_count; i++)
		if (every_metric ||
		    (selection->metric && strcasecmp(selection->metric, metrics[i]->name) == 0))
			parts |= metrics[i]->parts;
	return parts;
}

static struct error *choose_resource(struct query *query, const char *name)
{
	const struct profile *profile = query->profile;
	if (!name && profile->rss_summary.traced) // It has nothing else.
		query->resource = (uint16_t)profile_mapping_resource(profile);
	while (!name && query_resource(query)->missing && query_resource(query)->is_unlisted &&
	       query->resource + 1U < profile->resources.count)
		query->resource++; // A recording of perf's starts with the first event that has samples.
	if (!name || strcasecmp(name, "heap") == 0)
		return NULL;
	SCOPED(choices) struct choices choices = { 0 };
	for (size_t i = 0; i < profile->resources.count; i++) {
		const char *known = profile_text(profile, profile->resources.items[i].name);
		if (strcasecmp(name, known) == 0) {
			query->resource = (uint16_t)i;
			return NULL;
		}
		if (!profile->resources.items[i].is_unlisted)
			choices_add(&choices, known);
	}
	for (size_t i = 0; i < profile->resources.count; i++) { // perf adds modifiers, as in "cycles:u".
		const char *known = profile_text(profile, profile->resources.items[i].name);
		if (profile->resources.items[i].perf_kind && starts_with(known, name) &&
		    known[strlen(name)] == ':') {
			query->resource = (uint16_t)i;
			return NULL;
		}
	}
	return choices_refuse(&choices, "resource", name);
}

const struct metric *query_default_metric(const struct query *query, bool has_moment)
{
	const struct resource *resource = &query->profile->resources.items[query->resource];
	if (resource->perf_kind)
		return resource->perf_kind == PERF_KIND_FAULTS ? &metric_touched : &metric_samples;
	if (resource->missing & MISSING_PEAK)
		return resource->missing & MISSING_LIVE ? &metric_bytes : &metric_live;
	if (resource->is_event)
		return resource->sized ? &metric_bytes : &metric_calls;
	return has_moment ? &metric_live : &metric_peak;
}

static struct error *check_moments(const struct query *query, const struct selection *selection)
{
	const char *at = selection->at;
	bool is_known = !at || (strcasecmp(at, "peak") == 0 && !query_lacks(query, MISSING_PEAK)) ||
			(strcasecmp(at, "end") == 0 && !query_lacks(query, MISSING_LIVE));
	if (query_lacks(query, MISSING_HISTORY) && (!is_known || selection->from || selection->to))
		return error_new("heaptally has no history for this kind of file, so it cannot show %s",
				 at ? "that moment" : "a window");
	return NULL;
}

static struct error *choose_metric(struct query *query, const struct selection *selection)
{
	bool ranged = selection->from || selection->to;
	query->metric = query_default_metric(query, selection->at || ranged);
	const struct resource *resource = &query->profile->resources.items[query->resource];
	if (resource->is_event && selection->at && !selection->metric)
		return error_new("%s has only events, and nothing of it is live at a moment; "
				 "'report' with --from or --to counts them",
				 profile_text(query->profile, resource->name));
	if (selection->metric)
		TRY(metric_named(selection->metric, &query->metric));

	const char *name = query->metric->name;
	unsigned traits = query->metric->traits;
	if (selection->at && ranged)
		return error_new(
			"--at names one moment, and --from and --to a window; give one or the other");
	if (query->metric == &metric_peak && selection->at && strcasecmp(selection->at, "peak") == 0)
		return NULL;
	if (selection->at && !(traits & METRIC_AT) && traits & METRIC_WINDOW)
		return error_new("the metric '%s' covers a stretch of time; give --from or --to, not --at",
				 name);
	if (ranged && !(traits & METRIC_WINDOW) && traits & METRIC_AT)
		return error_new("the metric '%s' is for one moment; give --at, not --from or --to", name);
	if ((selection->at || ranged) && !(traits & (METRIC_AT | METRIC_WINDOW)))
		return error_new("the metric '%s' has its own moment; for another, use --metric live", name);
	return NULL;
}

bool query_uses_cells(const struct query *query)
{
	if (query->metric == &metric_own_peak && query->own_peak.is_nearest)
		return !query->own_peak.is_run_peak;
	return !query->window.whole && query->metric->traits & METRIC_WINDOW &&
	       !(query->metric->traits & METRIC_AT && window_is_peak(&query->window));
}

bool query_is_rough(const struct query *query)
{
	return query->has_coarse_sites && query->window.rough && query_uses_cells(query);
}

static struct error *refuse_missing_metric(const struct query *query)
{
	SCOPED(array) struct buffer names = { 0 };
	for (size_t i = 0; i < metric_count; i++) {
		if (query_supports(query, metrics[i])) {
			buffer_add_text(&names, names.count ? ", " : "; it has ");
			buffer_add_text(&names, metrics[i]->name);
		}
	}
	array_add(&names, 0);
	return error_new("this file has no figures for the metric '%s'%s", query->metric->name,
			 (const char *)names.items);
}

static struct error *check_answerable(const struct query *query)
{
	if (query_uses_cells(query) && !analysis_has_history(query->analysis))
		return error_new("this profile lacks the history that moments need%s",
				 query->profile->damage ? ", because the file is cut off or damaged" : "");
	return query->metric->check ? query->metric->check(query) : NULL;
}

struct error *query_new(const struct analysis *analysis, const struct selection *selection,
			struct query **out)
{
	SCOPED(query) struct query *query = NEW(struct query);
	query->analysis = analysis;
	query->profile = analysis->profile;
	query->stacks = analysis->stacks;
	TRY(choose_resource(query, selection->resource));
	TRY(check_moments(query, selection));
	TRY(choose_metric(query, selection));
	TRY(window_parse(query->profile, query->resource, selection->from,
			 selection->at ? selection->at : selection->to, &query->window));
	TRY(filter_sites(query, selection));
	own_peak_choose(query, selection);
	if (query_lacks(query, query->metric->needs))
		return refuse_missing_metric(query);
	TRY(check_answerable(query));
	*out = TAKE(query);
	return NULL;
}

void query_free(struct query *query)
{
	if (!query)
		return;
	array_free(&query->sites);
	free(query->processes);
	free(query->threads);
	free(query->allowed_sites);
	free(query->contexts);
	free(query);
}

struct query query_with_metric(const struct query *query, const struct metric *metric)
{
	struct query other = *query;
	other.metric = metric;
	return other;
}

struct query query_with_window(const struct query *query, struct window window)
{
	struct query other = *query;
	other.window = window;
	return other;
}

bool query_supports(const struct query *query, const struct metric *metric)
{
	struct query other = query_with_metric(query, metric);
	SCOPED(error) struct error *err = check_answerable(&other);
	return !err && !query_lacks(query, metric->needs);
}

/// A count is an estimate of bytes divided by the size of a block, for which the site's mean stands in.
static void add_sampling_uncertainty(const struct site *site, struct amount amount, struct value *sum)
{
	double block_bytes = GREATER(share_of(site->allocated.bytes, site->allocated.count), 1);
	sum->bytes_uncertainty.variance += (double)amount.bytes * site->spread_bytes;
	sum->count_uncertainty.variance += (double)amount.count * site->spread_bytes / block_bytes;
	sum->estimated = true;
}

/// The truth lies between nothing and the most that the site can have had.
static uint64_t slack(uint64_t figure, uint64_t most)
{
	return GREATER(figure, most - LESSER(figure, most));
}

static void add_coarse_uncertainty(const struct query *query, uint32_t row, struct amount amount,
				   struct value *sum)
{
	const struct site *site = &query->profile->sites.items[row];
	struct amount most = { site->allocated.count, site->own_peak_bytes };
	if (!(query->metric->traits & METRIC_HELD)) {
		struct query whole = *query;
		whole.window.whole = true;
		most = query->metric->measure(&whole, row);
	}
	sum->count_uncertainty.slack += slack(amount.count, most.count);
	sum->bytes_uncertainty.slack += slack(amount.bytes, most.bytes);
	sum->estimated |= most.count > 0;
}

void query_add_uncertainty(const struct query *query, uint32_t row, struct amount amount, struct value *sum)
{
	const struct site *site = &query->profile->sites.items[row];
	// Where only a runtime's small objects are sampled, those that hold nothing leave a figure exact.
	if (site->flags & SITE_ESTIMATED && (amount.count || query->profile->run.sample_bytes))
		add_sampling_uncertainty(site, amount, sum);
	if (site->flags & SITE_COARSE && query_is_rough(query))
		add_coarse_uncertainty(query, row, amount, sum);
}

struct value query_total(const struct query *query)
{
	struct value total = { 0 };
	ARRAY_EACH(site, &query->sites)
		query_add(query, *site, &total);
	return total;
}

struct reading query_reading(const struct query *query, const struct value *value)
{
	if (query->metric->traits & METRIC_COUNTS)
		return value_count(value);
	struct reading reading = value_bytes(value);
	reading.is_bytes = query_is_sized(query);
	return reading;
}

bool query_other_reading(const struct query *query, const struct value *value, struct reading *out)
{
	if (!query_is_sized(query) || query->metric->traits & METRIC_NO_BYTES ||
	    query_lacks(query, MISSING_BLOCKS))
		return false;
	*out = query->metric->traits & METRIC_COUNTS ? value_bytes(value) : value_count(value);
	return true;
}
