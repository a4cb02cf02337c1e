/// `heaptally run`: records a command and all its descendants.
#include "base/memory.h"
#include "base/quote.h"
#include "base/rank.h"
#include "cli/budgets.h"
#include "cli/command.h"
#include "cli/pages.h"
#include "cli/recorder.h"
#include "cli/summary.h"
#include "launch/spawn.h"
#include "query/leaks.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

enum {
	STATUS_CANNOT_RUN = 126,
	STATUS_NOT_FOUND = 127
};

struct run_settings {
	struct recorder_settings recorder; ///< First, since most of this file needs nothing else.
	struct budget_settings budgets;
};

static void say_lingering(const char *description)
{
	terminal_say("the command has ended; waiting for %s (Ctrl-C stops the recording)", description);
}

/// Our own descriptors must not land on a standard one that the user has closed.
static void reserve_standard_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", O_RDWR | O_CLOEXEC);
}

/// Runs the program to its end, and has the profile saved.
static struct error *supervise(struct invocation *call, struct spawn *spawn, struct recorder *recorder)
{
	const struct recorder_settings *settings = call->settings;
	struct error *err = spawn_release(spawn, call->operands[0]);
	if (err) {
		call->status = error_number(err) == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
		error_free(recorder_finish(recorder, (struct owner_message){ .discard = true }));
		return err;
	}
	// A pipe must close when the program closes it, as it would without us.
	silence_descriptor(STDIN_FILENO);
	silence_descriptor(STDOUT_FILENO);

	struct spawn_end end = spawn_wait(
		spawn, &(struct spawn_waiting){ recorder->pid, settings->quiet ? NULL : say_lingering });
	recorder->pid = end.reaped_ignored ? 0 : recorder->pid;
	TRY(error_wrap(recorder_finish(recorder, (struct owner_message){ .exit = end.status }),
		       "the command exited with %d, but its profile was not saved", end.status));
	call->status = end.status;
	return NULL;
}

static struct error *record(struct invocation *call, struct venue *venue, char **output)
{
	const struct recorder_settings *settings = call->settings;
	SCOPED(memory) char *agent_path = NULL, *command = shell_join(call->operands);
	TRY(spawn_find_agent(&agent_path));
	SCOPED(spawn) struct spawn spawn = { .gate_fd = -1 };
	TRY(spawn_prepare(
		&(struct spawn_request){ call->operands, agent_path, venue->address_text,
					 .is_traced = settings->pages,
					 .fixes_addresses = settings->pages && !settings->keep_aslr },
		&spawn));
	TRY(recorder_choose_output(settings, call->operands[0], spawn.pid, output));

	struct recorder recorder;
	TRY(recorder_start(settings, venue,
			   (struct collector_options){ .output_path = *output,
						       .command = command,
						       .root_pid = spawn.pid,
						       .root_path = spawn.path,
						       .root_verdict = spawn.verdict },
			   &recorder));
	venue_close(venue); // Or a dead collector's door would still take callers, and keep them waiting.
	close_other_descriptors((int[]){ spawn.gate_fd, recorder.fd }, 2);
	return supervise(call, &spawn, &recorder);
}

static struct error *record_and_summarise(struct invocation *call, char **output)
{
	const struct recorder_settings *settings = call->settings;
	SCOPED(venue) struct venue *venue = NULL;
	TRY(venue_open(&venue));
	struct error *err = record(call, venue, output);
	venue_remove(venue);

	struct stat file;
	// Of a job's ranks, one summary is enough.
	if (err || settings->quiet || rank_in_environment(environ) > 0 || stat(*output, &file) < 0 ||
	    !S_ISREG(file.st_mode))
		return err;
	TRY(summary_print_file(*output, stderr));
	SCOPED(memory) char *log = steering_log_path(&settings->recording.steering, *output);
	SCOPED(memory) char *word = log ? shell_quote(log) : NULL;
	if (word)
		fprintf(stderr, "Every event: heaptally log %s\n", word);
	return NULL;
}

static struct error *run(struct invocation *call)
{
	struct run_settings *settings = call->settings;
	reserve_standard_descriptors();
	TRY(pages_check(call, &settings->recorder));
	const struct selectors everything = { 0 };
	SCOPED(budgets) struct budgets budgets = { 0 };
	SCOPED(memory) char *output = NULL;
	TRY(budgets_prepare(&settings->budgets, &everything, settings->recorder.output, &budgets));
	ARRAY_EACH(allowance, &budgets.allowances)
		settings->recorder.recording.leaks |= allowance->metric == &metric_lost;
	TRY(record_and_summarise(call, &output));
	if (!budgets.allowances.count)
		return NULL;

	bool any_over = false;
	TRY(budgets_apply(&budgets, output, stderr, !settings->recorder.quiet, &any_over));
	if (any_over && !call->status)
		call->status = STATUS_OVER_BUDGET;
	return NULL;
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
		"profile, and prints a summary on standard error. It waits for the last descendant.\n\n"
		"The exit status is that of COMMAND (128 + N after signal N), 126 or 127 if it cannot be run "
		"or found, and 125 if heaptally itself fails.",
	.examples = "heaptally run -- ./server --port 8080\n"
		    "heaptally run -o build.tally -- make -j8\n"
		    "heaptally run -- sh -c 'sort big.txt | uniq -c'\n"
		    "heaptally run --sample 512K -- ./long_job\n",
	.groups = groups,
	.settings_size = sizeof(struct run_settings),
	.min_operands = 1,
	.max_operands = ANY_OPERANDS,
	.stops_at_operand = true,
	.configurable = true,
	.failure_status = STATUS_RUN_FAILED,
	.run = run,
};
