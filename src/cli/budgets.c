/// Parses and applies the budget options of `check` and `run`.
#include "cli/budgets.h"

#include "base/file.h"
#include "query/caveats.h"
#include "views/text/budget_report.h"

#define FIELD(field) .offset = offsetof(struct budget_settings, field)

static const struct option_spec options[] = {
	{ "max", .value_name = "METRIC=LIMIT", .kind = OPTION_LIST, FIELD(limits),
	  .help = "fail with status 1 above this: peak=512M, rss=1G, footprint=1G, calls@parse=1000 under "
		  "one function, "
		  "unfreed_blocks=0, fd:unfreed=0, type@Session=10M, or bytes=+5% and peak=+1M over the "
		  "baseline" },
	{ "baseline", .value_name = "FILE", .kind = OPTION_TEXT, FIELD(baseline), .file = FILE_READ,
	  .help = "the profile that limits with a + are measured from" },
	{ "allow-unseen", .value_name = "KIND,...", .kind = OPTION_LIST, FIELD(allowed_gaps),
	  .help = "judge by what was measured, despite these gaps; a budget that cannot be checked names its "
		  "kind" },
	{ "junit", .value_name = "FILE", .kind = OPTION_TEXT, FIELD(junit), .file = FILE_WRITTEN,
	  .help = "also write the results as JUnit XML" },
	{ 0 },
};

const struct option_group budget_options = { .title = "Budgets", .options = options };

static struct error *open_profile(const struct budgets *budgets, const char *operand, struct analysis **out)
{
	return analysis_open(operand, selection_parts(&budgets->selectors->selection, true),
			     &budgets->selectors->stacks, out);
}

static struct error *open_baseline(const struct budgets *budgets, struct analysis **out)
{
	const char *path = budgets->settings->baseline;
	if (!path)
		return NULL;
	TRY(error_wrap(open_profile(budgets, path, out), "--baseline"));
	return error_wrap(budget_check_profile((*out)->profile), "%s cannot be a baseline", path);
}

struct error *budgets_prepare(const struct budget_settings *settings, const struct selectors *selectors,
			      struct budgets *budgets)
{
	budgets->settings = settings;
	budgets->selectors = selectors;
	ARRAY_EACH(limit, &settings->limits)
		TRY(budget_parse(*limit, &budgets->list));
	if (!settings->limits.count && (settings->baseline || settings->junit))
		return error_new("--%s needs a budget, such as --max peak=+10%%",
				 settings->baseline ? "baseline" : "junit");
	ARRAY_EACH(budget, &budgets->list)
		if (budget->is_relative && !settings->baseline)
			return error_new("the limit of %s starts with a +, so it needs --baseline FILE",
					 budget->name);
	// It is not kept, since the program that is about to start would inherit it.
	SCOPED(analysis) struct analysis *baseline = NULL;
	TRY(open_baseline(budgets, &baseline));
	return settings->junit ? file_check_writable(settings->junit) : NULL;
}

void drop_budgets(struct budgets *budgets)
{
	drop_budget_list(&budgets->list);
}

struct results {
	const struct budgets *budgets;
	const struct budget_results
		*results; ///< If NULL, every budget is an error, for the reason in `unreliable`.
	const struct error *unreliable;
};

static struct error *write_junit(FILE *out, const void *context)
{
	const struct results *results = context;
	const char *unreliable = results->unreliable ? error_text(results->unreliable) : NULL;
	if (results->results)
		budget_results_print_junit(results->results, unreliable, out);
	else
		budget_list_print_junit(&results->budgets->list, unreliable, out);
	return NULL;
}

static struct error *check_all(const struct budgets *budgets, const char *operand, struct analysis **analysis,
			       struct analysis **baseline, struct budget_results *results)
{
	TRY(open_profile(budgets, operand, analysis));
	TRY(open_baseline(budgets, baseline));
	resource_hide_unmeasured(&(*analysis)->profile->resources.items[RESOURCE_HEAP]);
	if (*baseline)
		resource_hide_unmeasured(&(*baseline)->profile->resources.items[RESOURCE_HEAP]);
	ARRAY_EACH(budget, &budgets->list) {
		struct budget_result *result = NULL;
		TRY(error_wrap(budget_result_new(budget, *analysis, *baseline, &budgets->selectors->selection,
						 &budgets->settings->allowed_gaps, &result),
			       "the budget on %s cannot be checked", budget->name));
		array_add(results, result);
	}
	return NULL;
}

struct error *budgets_apply(const struct budgets *budgets, const char *operand, FILE *out, bool all,
			    bool *any_over)
{
	const char *junit = budgets->settings->junit;
	SCOPED(analysis) struct analysis *analysis = NULL, *baseline = NULL;
	SCOPED(budget_results) struct budget_results results = { 0 };
	SCOPED(error) struct error *failure = check_all(budgets, operand, &analysis, &baseline, &results);
	if (failure) { // Or else CI would show the results of an earlier run.
		TRY(junit ? file_replace(junit, write_junit, &(struct results){ budgets, NULL, failure })
			  : NULL);
		return TAKE(failure);
	}

	SCOPED(error) struct error *unreliable = budget_check_profile(analysis->profile);
	struct page page = page_open(out, 0);
	budget_results_print(&page, &results, all && !unreliable);
	*any_over = budget_results_count_over(&results) > 0;
	if (out == stdout) { // After `run`, the summary has said this.
		ARRAY_EACH(note, &analysis->profile->notes)
			if (note < analysis->profile->notes.items + 6)
				page_paragraph(&page,
					       caveat_lead(caveat_severity_of(
						       profile_text(analysis->profile, note->kind))),
					       profile_text(analysis->profile, note->text));
	}
	fflush(out);
	TRY(junit ? file_replace(junit, write_junit, &(struct results){ budgets, &results, unreliable })
		  : NULL);
	size_t unchecked_count = budget_results_count_unchecked(&results);
	if (!*any_over && !unreliable && unchecked_count)
		return error_new("%s cannot be checked",
				 format_counted(unchecked_count, "budget", "budgets").text);
	return *any_over ? NULL : error_wrap(TAKE(unreliable), "the budgets cannot be checked");
}
