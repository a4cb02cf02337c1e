/// `heaptally diff`: shows what grew and shrank between two profiles, or two moments of one.
#include "views/json/diff.h"
#include "base/memory.h"
#include "cli/command.h"
#include "cli/selectors.h"
#include "open/suppression_files.h"
#include "query/perf_metrics.h"
#include "views/text/diff.h"

enum {
	TEXT_ROWS = 10,
	JSON_ROWS = 100,
};

struct diff_settings {
	struct selectors selectors;
	uint64_t top, width;
	bool json, folded;
};

#define FIELD(field) .offset = offsetof(struct diff_settings, field)

static const struct option_spec options[] = {
	{ "json", .kind = OPTION_FLAG, FIELD(json), .help = "print JSON for scripts" },
	{ "folded", .kind = OPTION_FLAG, FIELD(folded),
	  .help = "print every stack with both figures, for a differential flame graph" },
	{ "top", 'n', .kind = OPTION_COUNT, FIELD(top),
	  .help = "rows in each list, or 0 for all (default: 10, and 100 in JSON)" },
	WIDTH_OPTION(FIELD(width)),
	{ 0 },
};

static const struct option_group group = { .options = options };
static const struct option_use groups[] = {
	{ &group, 0 },
	{ &selector_options, offsetof(struct diff_settings, selectors) },
	{ 0 },
};

static void print(const struct invocation *call, const struct query *old, const struct query *new,
		  const char *const titles[SIDE_COUNT])
{
	const struct diff_settings *settings = call->settings;
	SCOPED(diff) struct diff *diff = diff_new(old, new, true);
	size_t limit = settings->json ? JSON_ROWS : TEXT_ROWS;
	if (invocation_given(call, "top"))
		limit = settings->top ? settings->top : SIZE_MAX;

	struct page page = page_open(stdout, settings->width);
	if (settings->json)
		diff_write_json(&(struct json_writer){ .out = stdout, .line_depth = 2 }, diff, limit);
	else if (settings->folded)
		diff_print_folded(diff, stdout);
	else
		diff_print(&page, diff, titles, limit);
}

static double mean_period(const struct query *query)
{
	struct query samples = query_with_metric(query, &metric_samples),
		     period = query_with_metric(query, &metric_period);
	struct value count = query_total(&samples), sum = query_total(&period);
	return share_of(query_reading(&period, &sum).number, query_reading(&samples, &count).number);
}

/// Counts of samples that perf took at different rates say nothing about the program.
static bool rates_differ(const struct query *old, const struct query *new)
{
	if (old->metric != &metric_samples || new->metric != &metric_samples)
		return false;
	double old_period = mean_period(old), new_period = mean_period(new);
	return GREATER(old_period, new_period) > 1.1 * LESSER(old_period, new_period);
}

/// Files of different tools start with different metrics, and recordings of perf's with different events.
static void choose_common(const struct query *old, const struct query *new, struct selection *selection)
{
	if (!selection->metric && rates_differ(old, new)) {
		terminal_say("perf sampled the two at different rates, so this compares the metric 'period'");
		selection->metric = metric_period.name;
	}
	const struct metric *const usual[] = { old->metric, new->metric, &metric_bytes };
	for (size_t i = 0; i < LENGTH(usual) && !selection->metric; i++)
		if (query_supports(old, usual[i]) && query_supports(new, usual[i]))
			selection->metric = usual[i]->name;
	if (!selection->resource && query_resource(old)->perf_kind)
		selection->resource = profile_text(old->profile, query_resource(old)->name);
	if (!selection->metric)
		selection->metric = old->metric->name;
}

static struct error *compare_files(const struct invocation *call)
{
	const struct selectors *selectors = &((const struct diff_settings *)call->settings)->selectors;
	unsigned parts = selection_parts(&selectors->selection, true);
	SCOPED(analysis) struct analysis *old_analysis = NULL, *new_analysis = NULL;
	SCOPED(query) struct query *old = NULL, *new = NULL;
	SCOPED(profile) struct profile *rules = NULL;
	struct stack_options stacks = selectors->stacks;
	TRY(suppression_files_read(&stacks.suppressions, &rules));
	stacks.suppressions.rules = rules;
	TRY(analysis_open(call->operands[0], parts, &stacks, &old_analysis));
	TRY(analysis_open(call->operands[1], parts, &stacks, &new_analysis));
	if (!((const struct diff_settings *)call->settings)->json) {
		resource_hide_unmeasured(&old_analysis->profile->resources.items[RESOURCE_HEAP]);
		resource_hide_unmeasured(&new_analysis->profile->resources.items[RESOURCE_HEAP]);
	}
	TRY(error_wrap(query_new(old_analysis, &selectors->selection, &old), "%s", call->operands[0]));
	TRY(error_wrap(query_new(new_analysis, &selectors->selection, &new), "%s", call->operands[1]));
	if (query_lacks(old, MISSING_ALL) || query_lacks(new, MISSING_ALL)) {
		struct selection common = selectors->selection;
		choose_common(old, new, &common);
		query_free(TAKE(old));
		query_free(TAKE(new));
		TRY(error_wrap(query_new(old_analysis, &common, &old), "%s", call->operands[0]));
		TRY(error_wrap(query_new(new_analysis, &common, &new), "%s", call->operands[1]));
	}
	print(call, old, new, (const char *[]){ call->operands[0], call->operands[1] });
	return NULL;
}

static struct error *compare_moments(const struct invocation *call)
{
	const struct selectors *selectors = &((const struct diff_settings *)call->settings)->selectors;
	struct selection selection = selectors->selection;
	const char *from = selection.from, *to = selection.to;
	if (!from || selection.at)
		return error_new("name two profiles, or two moments of one with --from and --to");
	SCOPED(memory) char *path = NULL;
	SCOPED(analysis) struct analysis *analysis = NULL;
	SCOPED(query) struct query *old = NULL, *new = NULL;
	TRY(profile_choose(call->operands[0], &path));
	TRY(analysis_open(path, selection_parts(&selection, true), &selectors->stacks, &analysis));
	if (!((const struct diff_settings *)call->settings)->json)
		resource_hide_unmeasured(&analysis->profile->resources.items[RESOURCE_HEAP]);
	const struct metric *metric = &metric_live;
	if (selection.metric)
		TRY(metric_named(selection.metric, &metric));
	if (!(metric->traits & METRIC_AT))
		return error_new("the metric '%s' has no figure for a moment; 'report' shows it for a window",
				 metric->name);

	selection.from = selection.to = NULL;
	selection.at = to ? to : "end";
	TRY(query_new(analysis, &selection, &new));
	// As --from, a repeated name means its first use.
	struct window window;
	TRY(window_parse(analysis->profile, new->resource, from, to, &window));
	SCOPED(memory) char *name = moment_name(analysis->profile, window.from.moment);
	bool is_named = moment_is_named(&analysis->profile->moments.items[window.from.moment]);
	selection.at = is_named && !window.from.is_peak ? name : from;
	TRY(query_new(analysis, &selection, &old));
	print(call, old, new, (const char *[]){ path, path });
	return NULL;
}

static struct error *run_diff(struct invocation *call)
{
	const struct diff_settings *settings = call->settings;
	if (settings->json && settings->folded)
		return error_new("choose --json or --folded, not both");
	return call->operand_count == 2 ? compare_files(call) : compare_moments(call);
}

const struct command diff_command = {
	.name = "diff",
	.summary = "Show what grew and shrank between two profiles, or two moments of one",
	.operands = "OLD NEW | [FILE] --from MOMENT [--to MOMENT]",
	.description = "Matches stacks by the names of their functions, so the two may come from different "
		       "builds and machines. With two profiles, the selectors apply to both. With one, it "
		       "compares all that was live at --from with all that was live at --to, or at the end. "
		       "Profiles from --holders or inspect also show the types and holders that changed.",
	.examples = "heaptally diff main.tally branch.tally\n"
		    "heaptally diff main.tally branch.tally --metric calls\n"
		    "heaptally diff server.tally --from 10s --to 60s\n"
		    "heaptally diff old.tally new.tally --folded | flamegraph.pl > diff.svg",
	.groups = groups,
	.settings_size = sizeof(struct diff_settings),
	.max_operands = 2,
	.run = run_diff,
};
