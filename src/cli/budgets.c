#include "cli/budgets.h"

#include "base/file.h"
#include "views/text/audits.h"

#define FIELD(field) .offset = offsetof(struct budget_settings, field)

static const struct option_spec options[] = {
	{ "max", .value_name = "METRIC=LIMIT", .kind = OPTION_LIST, FIELD(limits),
	  .help = "fail with status 1 above this: peak=512M, rss=1G, calls@parse=1000 under one function, "
		  "unfreed_blocks=0, fd:unfreed=0, or bytes=+5% and peak=+1M over the baseline" },
	{ "baseline", .value_name = "FILE", .kind = OPTION_TEXT, FIELD(baseline), .file = FILE_READ,
	  .help = "the profile that limits with a + are measured from" },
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
	return error_wrap(audit_check_profile((*out)->profile), "%s cannot be a baseline", path);
}

struct error *budgets_prepare(const struct budget_settings *settings, const struct selectors *selectors,
			      struct budgets *budgets)
{
	budgets->settings = settings;
	budgets->selectors = selectors;
	ARRAY_EACH(limit, &settings->limits)
		TRY(allowance_parse(*limit, &budgets->allowances));
	if (!settings->limits.count && (settings->baseline || settings->junit))
		return error_new("--%s needs a budget, such as --max peak=+10%%",
				 settings->baseline ? "baseline" : "junit");
	ARRAY_EACH(allowance, &budgets->allowances)
		if (allowance->is_relative && !settings->baseline)
			return error_new("the limit of %s starts with a +, so it needs --baseline FILE",
					 allowance->name);
	// It is not kept, since the program that is about to start would inherit it.
	SCOPED(analysis) struct analysis *baseline = NULL;
	TRY(open_baseline(budgets, &baseline));
	return settings->junit ? file_check_writable(settings->junit) : NULL;
}

void drop_budgets(struct budgets *budgets)
{
	drop_allowances(&budgets->allowances);
}

struct results {
	const struct budgets *budgets;
	const struct audits *audits; ///< If NULL, every budget is an error, for the reason in `doubt`.
	const struct error *doubt;
};

static struct error *write_junit(FILE *out, const void *context)
{
	const struct results *results = context;
	const char *doubt = results->doubt ? error_text(results->doubt) : NULL;
	if (results->audits)
		audits_print_junit(results->audits, doubt, out);
	else
		allowances_print_junit(&results->budgets->allowances, doubt, out);
	return NULL;
}

static struct error *audit_all(const struct budgets *budgets, const char *operand, struct analysis **analysis,
			       struct analysis **baseline, struct audits *audits)
{
	TRY(open_profile(budgets, operand, analysis));
	TRY(open_baseline(budgets, baseline));
	ARRAY_EACH(allowance, &budgets->allowances) {
		struct audit *audit = NULL;
		TRY(error_wrap(
			audit_new(allowance, *analysis, *baseline, &budgets->selectors->selection, &audit),
			"the budget on %s", allowance->name));
		array_add(audits, audit);
	}
	return NULL;
}

struct error *budgets_apply(const struct budgets *budgets, const char *operand, FILE *out, bool all,
			    bool *any_over)
{
	const char *junit = budgets->settings->junit;
	SCOPED(analysis) struct analysis *analysis = NULL, *baseline = NULL;
	SCOPED(audits) struct audits audits = { 0 };
	SCOPED(error) struct error *failure = audit_all(budgets, operand, &analysis, &baseline, &audits);
	if (failure) { // Or else CI would show the results of an earlier run.
		TRY(junit ? file_replace(junit, write_junit, &(struct results){ budgets, NULL, failure })
			  : NULL);
		return TAKE(failure);
	}

	SCOPED(error) struct error *doubt = audit_check_profile(analysis->profile);
	struct page page = page_open(out, 0);
	audits_print(&page, &audits, all && !doubt);
	*any_over = audits_count_over(&audits) > 0;
	if (out == stdout) { // After `run`, the summary has said this.
		ARRAY_EACH(note, &analysis->profile->notes)
			if (note < analysis->profile->notes.items + 6)
				page_paragraph(&page,
					       "Not seen: ", profile_text(analysis->profile, note->text));
	}
	fflush(out);
	TRY(junit ? file_replace(junit, write_junit, &(struct results){ budgets, &audits, doubt }) : NULL);
	return *any_over ? NULL : error_wrap(TAKE(doubt), "the budgets cannot be checked");
}
