/// Computes what each site held at the peak of the selected context, process or stretch of time.
#include "query/own_peak.h"

#include "base/memory.h"
#include "query/timeline.h"

static bool is_tick(const struct profile *profile, struct window_end end)
{
	return end.is_peak || profile->moments.items[end.moment].kind == MOMENT_TICK;
}

static struct error *check(const struct query *query);

/// Finds the moment of the window at which the selected sites held most, among those that the profile keeps.
static void choose_nearest(struct query *query)
{
	const struct profile *profile = query->profile;
	const struct window *window = &query->window;
	struct own_peak_scope *scope = &query->own_peak;
	struct query whole = query_with_window(query, window_whole(profile));
	SCOPED(series) struct series *series = series_new(&whole, GROUP_ALL, 0);
	const uint64_t *live_bytes = series_line(series, series->rows.count);
	// The end also counts what processes that had ended left unfreed, which was never live together.
	uint32_t last = LESSER(window->to.moment,
			       (uint32_t)profile->moments.count - 1 - (profile->processes.count > 2));
	scope->is_nearest = true;
	scope->moment = window->from.moment;
	for (uint32_t moment = scope->moment; moment <= last; moment++)
		if (live_bytes[moment] > live_bytes[scope->moment])
			scope->moment = moment;

	uint64_t peak_time = profile->resources.items[query->resource].peak_time;
	whole.metric = &metric_peak;
	scope->is_run_peak = profile->moments.items[window->from.moment].time <= peak_time &&
			     peak_time <= profile->moments.items[window->to.moment].time &&
			     query_total(&whole).amount.bytes >= live_bytes[scope->moment];
	query->window.rough |=
		!scope->is_run_peak && profile->moments.items[scope->moment].kind == MOMENT_TICK;
}

/// Whether the recording kept the stacks of the very peak that the selection means.
static bool is_recorded(const struct query *query, const struct selection *selection)
{
	SCOPED(error) struct error *err = check(query);
	if (err || selection->threads.count)
		return false;
	if (query->own_peak.kind == OWN_PEAK_STRETCH)
		return !query->filtered;
	return selection->contexts.count || selection->processes.count || selection->ranks.count;
}

void own_peak_choose(struct query *query, const struct selection *selection)
{
	const struct moment *moments = query->profile->moments.items;
	struct own_peak_scope *scope = &query->own_peak;
	bool is_ranged = (selection->from || selection->to) && !query->window.whole;
	scope->kind = is_ranged                   ? OWN_PEAK_STRETCH
		      : selection->contexts.count ? OWN_PEAK_CONTEXT
						  : OWN_PEAK_PROCESS;
	scope->is_chosen = is_ranged || selection->contexts.count || selection->processes.count ||
			   selection->ranks.count || query->metric == &metric_own_peak;
	scope->moment = query->window.from.moment;
	for (uint32_t moment = scope->moment; is_ranged && moment < query->window.to.moment; moment++)
		if (moments[moment].peak_bytes > moments[scope->moment].peak_bytes)
			scope->moment = moment;
	if (selection->allows_nearest_peak && query->metric == &metric_own_peak &&
	    !is_recorded(query, selection) && analysis_has_history(query->analysis))
		choose_nearest(query);
}

static struct error *check(const struct query *query)
{
	const struct profile *profile = query->profile;
	if (query->own_peak.is_nearest)
		return NULL;
	if (!query->own_peak.is_chosen || query->resource != RESOURCE_HEAP)
		return error_new(
			"'own_peak' is for the heap of a process, of a context or between two marks");
	if (!profile->run.has_own_peaks || profile->damage)
		return error_new(
			"this profile lacks the stacks that 'own_peak' needs; record the program again");
	if (query->own_peak.kind != OWN_PEAK_STRETCH)
		return NULL;
	if (is_tick(profile, query->window.from) || is_tick(profile, query->window.to))
		return error_new(
			"for 'own_peak', --from and --to must be marks, snapshots, 'start' or 'end'");
	if (profile->moments.items[query->own_peak.moment].lacks_own_peak)
		return error_new(
			"the profile had no room for the stacks of that stretch's peak; use fewer marks");
	return NULL;
}

/// Whether it is selected, and not merely inside one that is.
static bool is_outermost(const struct query *query, uint32_t context)
{
	return query->contexts[context] && !query->contexts[query->profile->contexts.items[context].parent];
}

static struct amount measure(const struct query *query, uint32_t site)
{
	const struct own_peak_scope *scope = &query->own_peak;
	struct amount sum = { 0 };
	if (scope->is_nearest) {
		struct query then =
			query_with_window(query, window_between(query->profile, 0, scope->moment));
		return (scope->is_run_peak ? &metric_peak : &metric_live)->measure(&then, site);
	}
	if (scope->kind == OWN_PEAK_PROCESS)
		sum = query->profile->sites.items[site].at_peak;
	struct cell_span cells = scope->kind == OWN_PEAK_STRETCH ? analysis_cells(query->analysis, site)
								 : (struct cell_span){ 0 };
	for (const struct cell *cell = cells.first; cell != cells.end; cell++)
		if (cell->born < scope->moment && cell->died >= scope->moment)
			amount_add(&sum, (struct amount){ cell->count, cell->bytes });
	const uint32_t *first = query->analysis->first_own_peaks;
	for (uint32_t i = first ? first[site] : 0; first && i < first[site + 1]; i++) {
		const struct own_peak *row = &query->profile->own_peaks.items[i];
		if (row->kind == scope->kind &&
		    (row->kind != OWN_PEAK_STRETCH || row->moment == scope->moment) &&
		    (row->kind != OWN_PEAK_CONTEXT || is_outermost(query, row->context)))
			amount_add(&sum, row->amount);
	}
	return sum;
}

const struct metric metric_own_peak = {
	.name = "own_peak",
	.needs = MISSING_PEAK,
	.summary = "bytes live when the --context, the --process, or the heap --from one mark --to another "
		   "was largest",
	.heading = "Who allocated it",
	.traits = METRIC_WINDOW | METRIC_HELD,
	.check = check,
	.measure = measure,
};

char *own_peak_describe(const struct query *query)
{
	const struct profile *profile = query->profile;
	if (query->own_peak.is_run_peak)
		return string_format(
			"at the run's peak (%s), the fullest known moment of this selection",
			format_time(profile, profile->resources.items[query->resource].peak_time).text);
	if (query->own_peak.is_nearest)
		return string_format(
			"at %s, the fullest known moment of this selection; spikes between moments are "
			"missed",
			format_time(profile, profile->moments.items[query->own_peak.moment].time).text);
	if (query->own_peak.kind == OWN_PEAK_STRETCH) {
		SCOPED(memory) char *from = moment_name(profile, query->window.from.moment);
		SCOPED(memory) char *to = moment_name(profile, query->window.to.moment);
		return string_format("at the heap's peak between %s and %s", from, to);
	}
	bool is_context = query->own_peak.kind == OWN_PEAK_CONTEXT;
	size_t count = 0;
	for (uint32_t row = 1; row < (is_context ? profile->contexts.count : profile->processes.count); row++)
		count += is_context ? is_outermost(query, row) : query->processes[row];
	const char *noun = is_context ? "context" : "process";
	return string_format(
		count == 1 ? "at the %s's own peak"
			   : "with each %s at its own peak, which they need not have reached together",
		noun);
}

uint64_t *own_peaks_of_contexts(const struct profile *profile)
{
	if (!profile->run.has_own_peaks)
		return NULL;
	uint64_t *bytes = NEW_ARRAY(uint64_t, profile->contexts.count);
	ARRAY_EACH(row, &profile->own_peaks)
		bytes[row->context] += row->kind == OWN_PEAK_CONTEXT ? row->amount.bytes : 0;
	return bytes;
}
