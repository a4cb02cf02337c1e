/// `heaptally check`: checks a profile against budgets, for CI.
#include "base/file.h"
#include "cli/budgets.h"
#include "cli/command.h"

struct check_settings {
	struct budget_settings budgets;
	struct selectors selectors;
};

static const struct option_use groups[] = {
	{ &budget_options, offsetof(struct check_settings, budgets) },
	{ &selector_options, offsetof(struct check_settings, selectors) },
	{ 0 },
};

static struct error *run_check(struct invocation *call)
{
	const struct check_settings *settings = call->settings;
	if (!settings->budgets.limits.count)
		return error_new("there is no budget to check; give one, such as --max peak=512M");
	if (settings->selectors.selection.metric)
		return error_new("each budget names its own metric, as in --max %s=LIMIT",
				 settings->selectors.selection.metric);
	SCOPED(memory) char *path = NULL;
	error_free(profile_choose(call->operands[0], &path)); // The JUnit file must tell of that too.
	TRY(file_uses_read(&call->files, "among the inputs", path));
	SCOPED(budgets) struct budgets budgets = { 0 };
	TRY(budgets_prepare(&settings->budgets, &settings->selectors, &budgets));
	bool any_over = false;
	const char *junit = settings->budgets.junit;
	FILE *out = junit && file_descriptor_named(junit) == STDOUT_FILENO ? stderr : stdout;
	TRY(budgets_apply(&budgets, call->operands[0], out, true, &any_over));
	call->status = any_over ? STATUS_OVER_BUDGET : 0;
	return NULL;
}

const struct command check_command = {
	.name = "check",
	.summary = "Hold a profile to budgets, for CI",
	.operands = "[FILE]",
	.description = "Compares a profile with each --max, and names the stacks that are responsible for a "
		       "broken one. 'heaptally run --max' records and checks in one step.\n\n"
		       "The exit status is 0 if all budgets hold, 1 if one is broken, and 2 if they cannot "
		       "be checked, because something that could break one was not measured.",
	.examples = "heaptally check app.tally --max peak=512M --max unfreed=1M\n"
		    "heaptally check app.tally --max calls@render_frame=0\n"
		    "heaptally check branch.tally --baseline main.tally --max bytes=+2% --junit memory.xml\n"
		    "heaptally check app.tally --config budgets.ini",
	.groups = groups,
	.refused = (const char *const[]){ "metric", NULL },
	.settings_size = sizeof(struct check_settings),
	.max_operands = 1,
	.configurable = true,
	.run = run_check,
};
