/// `heaptally run`: records a command and all its descendants, and then prints a summary and checks budgets.
#include "record/run.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/quote.h"
#include "cli/budgets.h"
#include "cli/command.h"
#include "cli/summary.h"
#include "query/leaks.h"
#include "record/pages.h"

struct run_settings {
	struct recorder_settings recorder;
	struct budget_settings budgets;
};

/// Of a job's profiles, only that with the first recorded rank gets a summary.
static bool is_first_of_job(const struct attempt *attempt)
{
	return attempt->lowest_rank <= rank_first_chosen(&attempt->settings->recording.steering.ranks);
}

static struct error *summarise(const struct attempt *attempt)
{
	const struct recorder_settings *settings = attempt->settings;
	const struct step *step = &attempt->rank_client.owner.step;
	if (settings->quiet || !is_first_of_job(attempt) || file_is_stream(attempt->output) ||
	    access(attempt->output, F_OK) < 0)
		return NULL;
	TRY(summary_print_file(attempt->output, stderr));
	SCOPED(memory) char *log = steering_log_path(&settings->recording.steering, attempt->output);
	SCOPED(memory)
	char *word = log && !file_is_stream(log) && access(log, F_OK) == 0 ? shell_quote(log) : NULL;
	if (word)
		fprintf(stderr, "Every event: heaptally log %s\n", word);
	if (attempt->rank_count < step->rank_count && !settings->recording.steering.ranks.count)
		fprintf(stderr,
			"That is %u of %u ranks. For the whole job: heaptally merge FILE... -o job.tally\n",
			attempt->rank_count, step->rank_count);
	return NULL;
}

static struct error *record_within_budgets(struct attempt *attempt, struct run_settings *settings)
{
	SCOPED(memory)
	char *junit_path = output_name(settings->budgets.junit, &attempt->rank_client.owner, getpid());
	settings->budgets.junit = junit_path;
	TRY(file_uses_write(attempt->files, "--junit", junit_path));
	const struct selectors everything = { 0 };
	SCOPED(budgets) struct budgets budgets = { 0 };
	TRY(budgets_prepare(&settings->budgets, &everything, &budgets));
	if (budgets.list.count && settings->recorder.output && file_is_stream(settings->recorder.output))
		return error_new("--max reads the profile back, so -o must name a regular file");
	SCOPED(held_stream) struct held_stream junit = { -1 };
	TRY(held_stream_open(junit_path, &junit));
	if (junit.fd >= 0)
		settings->budgets.junit = junit.path;
	attempt->kept_fd = junit.fd;
	attempt->needs_profile = budgets.list.count;
	ARRAY_EACH(budget, &budgets.list) {
		settings->recorder.recording.leaks |= budget->metric == &metric_lost;
		settings->recorder.recording.holders |= budget->type != NULL;
	}
	TRY(attempt_record(attempt));
	if (!attempt->output)
		return NULL;
	TRY(summarise(attempt));
	if (!budgets.list.count)
		return NULL;

	bool any_over = false, lists_all = !settings->recorder.quiet && is_first_of_job(attempt);
	TRY(budgets_apply(&budgets, attempt->output, stderr, lists_all, &any_over));
	if (any_over && !is_first_of_job(attempt))
		terminal_say("that is in %s", attempt->output);
	if (any_over && !attempt->status)
		attempt->status = STATUS_OVER_BUDGET;
	return NULL;
}

static struct error *run(struct invocation *call)
{
	struct run_settings *settings = call->settings;
	settings->recorder.values = &call->options;
	SCOPED(attempt) struct attempt attempt;
	struct error *err = attempt_begin(&attempt, &settings->recorder, call->operands, &call->files);
	err = err ? err : record_within_budgets(&attempt, settings);
	call->status = attempt.status;
	return err;
}

static const struct option_use groups[] = {
	RECORDER_GROUPS(0),
	{ &pages_options, 0 },
	{ &budget_options, offsetof(struct run_settings, budgets) },
	{ 0 },
};

const struct command run_command = {
	.name = "run",
	.summary = "Record a command and all its descendants, and print a summary",
	.operands = "[--] COMMAND [ARGUMENT...]",
	.description =
		"Runs COMMAND unchanged, records every allocation of it and of all that it starts, saves a "
		"profile, and prints a summary on standard error. It waits for the last descendant. Under "
		"mpirun or srun, the ranks of each node share one profile.\n\n"
		"The exit status is that of COMMAND (128 + N after signal N), 126 or 127 if it cannot be run "
		"or found, and 125 if heaptally itself fails.",
	.examples = "heaptally run -- ./server --port 8080\n"
		    "heaptally run -o build.tally -- make -j8\n"
		    "heaptally run -- sh -c 'sort big.txt | uniq -c'\n"
		    "heaptally run --sample 512K -- ./long_job\n"
		    "mpirun heaptally run --ranks 0-3 -- ./solver\n",
	.groups = groups,
	.settings_size = sizeof(struct run_settings),
	.min_operands = 1,
	.max_operands = ANY_OPERANDS,
	.stops_at_operand = true,
	.configurable = true,
	.failure_status = STATUS_RUN_FAILED,
	.run = run,
};
