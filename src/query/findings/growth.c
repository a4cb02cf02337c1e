/// Finds leaked blocks, and places whose memory grows for as long as the program runs.
#include "base/clock.h"
#include "base/memory.h"
#include "query/findings/finders.h"
#include "query/languages.h"
#include "query/leaks.h"
#include "query/timeline.h"

#include <string.h>

enum {
	/// The first and the last are left to starting up and shutting down.
	STRETCH_COUNT = 8,
	LEAST_GROWTH_BYTES = 1 << 20,
};

#define LEAST_RUN_NS NS_PER_S
/// A short job that builds its data and frees it grows steadily too. A long one had time to level off.
#define LONG_RUN_NS (30 * NS_PER_S)

void find_lost(const struct query *query, struct findings *findings)
{
	SCOPED(groups) struct groups *lost = finder_places(query, &metric_lost);
	if (!lost || !lost->top.count)
		return;
	// An inspection has no line to point to, and nearly every large program has lost a few bytes.
	const struct profile *profile = query->profile;
	if (profile->run.inspected &&
	    lost->total.amount.bytes < profile->resources.items[RESOURCE_HEAP].peak_bytes / 100)
		return;
	// What the cycles that were just reported keep is not mended by calling free().
	uint64_t cycle_bytes = 0;
	ARRAY_EACH(finding, findings)
		cycle_bytes += strcmp(finding->kind, "cycle") == 0 ? finding->bytes : 0;
	if (cycle_bytes && cycle_bytes >= lost->total.amount.bytes - lost->total.amount.bytes / 20)
		return;
	// The fault lies where the first block of a lost structure was dropped.
	SCOPED(groups) struct groups *leaders = finder_places(query, &leak_class_metrics[LEAK_DEFINITE]);
	const struct groups *places = leaders->top.count ? leaders : lost;
	struct amount all = lost->total.amount, first = places->top.items[0].value.amount;
	findings_add(findings, (struct finding){ "lost", places->top.items[0].row, all.bytes },
		     "Free each block before the last pointer to it goes; 'heaptally report --show leaks' "
		     "lists them.",
		     "No pointer leads to %s %s; %s is lost in all.", format_size(first.bytes).text,
		     query->profile->run.inspected ? "of them" : "that was allocated here",
		     format_size(all.bytes).text);
}

/// Between two moments the figure is taken to change evenly.
static double bytes_at(const struct profile *profile, const uint64_t *line, uint64_t time)
{
	const struct moment *moments = profile->moments.items;
	size_t after = 1;
	while (after + 1 < profile->moments.count && moments[after].time < time)
		after++;
	double part = share_of(time - LESSER(time, moments[after - 1].time),
			       moments[after].time - moments[after - 1].time);
	return (double)line[after - 1] + part * ((double)line[after] - (double)line[after - 1]);
}

/// The mean growth in a stretch, if every stretch has about as much. Otherwise 0.
static double steady_step(const struct profile *profile, const uint64_t *line)
{
	double levels[STRETCH_COUNT];
	for (size_t i = 1; i < STRETCH_COUNT; i++)
		levels[i] = bytes_at(profile, line, profile->run.end_time / STRETCH_COUNT * i);
	double mean = (levels[STRETCH_COUNT - 1] - levels[1]) / (STRETCH_COUNT - 2);
	for (size_t i = 2; i < STRETCH_COUNT; i++)
		if (levels[i] - levels[i - 1] < mean / 3 || levels[i] - levels[i - 1] > mean * 3)
			return 0;
	return GREATER(mean, 0);
}

void find_growth(const struct query *query, struct findings *findings)
{
	const struct profile *profile = query->profile;
	bool is_timed = profile->run.time_unit == TIME_NS;
	if ((is_timed && profile->run.duration_ns < LEAST_RUN_NS) ||
	    profile->moments.count <= STRETCH_COUNT || !profile_has_cells(profile))
		return;
	SCOPED(series) struct series *series = series_new(query, GROUP_OWNER, (size_t)FINDING_PLACES * 2);
	for (size_t i = 0; i < series->rows.count; i++) {
		const uint64_t *line = series_line(series, i);
		uint64_t step = saturate_u64(steady_step(profile, line)), grown = step * STRETCH_COUNT;
		// An interpreter frees what a script has leaked when it shuts down.
		bool is_script =
			language_is_script(stacks_label(query->stacks, series->rows.items[i])->language);
		bool is_kept = is_script || line[series->moment_count - 1] >= grown / 2;
		if (grown < GREATER((uint64_t)LEAST_GROWTH_BYTES, resource_peak(query).number / 5) ||
		    (!is_kept && profile->run.duration_ns < LONG_RUN_NS))
			continue;
		SCOPED(memory)
		char *remedy = string_format(
			"If that is not meant, %s; 'heaptally %s' names it.",
			is_script
				? "remove old entries from the list, table or cache that keeps these objects"
				: "free these blocks, or limit the container that keeps them",
			profile->heap_graphs.count > 1             ? "report --show holders"
			: profile->leak_check.wanted && !is_script ? "report --show leaks"
								   : "run --holders");
		findings_add(findings, (struct finding){ "growth", series->rows.items[i], grown }, remedy,
			     "Its memory grew steadily all through the run, by about %s every %s.",
			     format_size(step).text,
			     format_time(profile, profile->run.end_time / STRETCH_COUNT).text);
	}
}
