/// `heaptally run`: records a command and all its descendants.
#include "base/descriptors.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/quote.h"
#include "cli/budgets.h"
#include "cli/command.h"
#include "cli/pages.h"
#include "cli/rank_client.h"
#include "cli/recorder.h"
#include "cli/summary.h"
#include "launch/spawn.h"
#include "query/leaks.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>

enum {
	STATUS_CANNOT_RUN = 126,
	STATUS_NOT_FOUND = 127
};

struct run_settings {
	struct recorder_settings recorder; ///< First, since most of this file needs nothing else.
	struct budget_settings budgets;
};

/// One call of `run`, which under a launcher is one rank's.
struct attempt {
	struct invocation *call;
	const struct recorder_settings *settings;
	struct rank_client rank_client;
	struct spawn spawn;
	struct recorder recorder;
	struct held_stream junit;
	char *output; ///< NULL in the end if the profile is another rank's to report.
	int32_t lowest_rank; ///< In the profile.
	uint32_t rank_count;
	bool leaves_collector; ///< It goes on for other ranks.
};

static void drop_attempt(struct attempt *attempt)
{
	drop_spawn(&attempt->spawn);
	drop_rank_client(&attempt->rank_client);
	drop_held_stream(&attempt->junit);
	free(attempt->output);
}

static void say_lingering(const char *description)
{
	terminal_say("the command has ended; waiting for %s (Ctrl-C stops the recording)", description);
}

/// Or the user would learn it only from the summary, perhaps hours later.
static void say_if_unreachable(const struct spawn *spawn)
{
	static const char *const reasons[VERDICT_COUNT] = {
		[VERDICT_STATIC] = "is statically linked",
		[VERDICT_PRIVILEGED] = "is setuid, setgid or has file capabilities",
		[VERDICT_32_BIT] = "is a 32-bit program",
		[VERDICT_OTHER_MACHINE] = "is built for another processor",
		[VERDICT_OTHER_LIBC] = "does not use glibc",
	};
	const char *name = basename(spawn->path);
	// The loader looks static too, when it is run as a program.
	if (reasons[spawn->verdict] && strncmp(name, "ld-", strlen("ld-")) != 0 && strcmp(name, "ld.so") != 0)
		terminal_say("%s %s, so do not expect its heap to be recorded", name,
			     reasons[spawn->verdict]);
}

static int status_of_failed_exec(int number)
{
	return number == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
}

/// For a rank that --ranks leaves out.
static struct error *run_unrecorded(struct invocation *call, const struct step *step,
				    const struct rank_choice *choice)
{
	if (step->rank == 0 && step->rank_count && (uint32_t)rank_first_chosen(choice) >= step->rank_count)
		terminal_say("--ranks names none of this job's ranks, 0 to %u, so nothing is recorded",
			     step->rank_count - 1);
	execvp(call->operands[0], call->operands);
	call->status = status_of_failed_exec(errno);
	return error_from_errno(errno, "cannot run %s", call->operands[0]);
}

static struct error *prepare_program(struct attempt *attempt, const char *address)
{
	const struct recorder_settings *settings = attempt->settings;
	SCOPED(memory) char *agent_path = NULL;
	TRY(spawn_find_agent(&agent_path));
	return spawn_prepare(
		&(struct spawn_request){ attempt->call->operands, agent_path, address,
					 .is_traced = settings->pages,
					 .fixes_addresses = settings->pages && !settings->keep_aslr },
		&attempt->spawn);
}

static struct error *start_collector(struct attempt *attempt, const struct endpoint *endpoint)
{
	const struct spawn *spawn = &attempt->spawn;
	struct rank_client *rank_client = &attempt->rank_client;
	TRY(prepare_program(attempt, endpoint->address_text));
	TRY(recorder_choose_output(attempt->settings, &rank_client->owner, attempt->call->operands[0],
				   spawn->pid, &attempt->call->files, &attempt->output));
	SCOPED(memory) char *command = shell_join(attempt->call->operands);
	const struct job_options job = { rank_client->owner.step.node, rank_client->owner.step.rank,
					 rank_client->role == ROLE_FOUNDER ? &rank_client->rank_server : NULL,
					 rank_client->owner.step.rank_count };
	if (rank_client->role == ROLE_FOUNDER) // The program has its own binding already.
		step_unbind(&rank_client->launcher);
	TRY(recorder_start(attempt->settings, endpoint,
			   (struct collector_options){ .output_path = attempt->output,
						       .command = command,
						       .root_pid = spawn->pid,
						       .root_path = spawn->path,
						       .root_verdict = spawn->verdict,
						       .job = job.rank < 0 ? NULL : &job },
			   &attempt->recorder));
	drop_rank_client(rank_client);
	return NULL;
}

static struct error *join_collector(struct attempt *attempt)
{
	struct rank_client *rank_client = &attempt->rank_client;
	TRY(prepare_program(attempt, rank_client->greeting.address_text));
	rank_client_arrive(rank_client, &attempt->spawn);
	attempt->recorder =
		(struct recorder){ rank_client->greeting.collector_pid, take_fd(&rank_client->seat) };
	return NULL;
}

static struct error *finish(struct attempt *attempt, struct owner_message message)
{
	if (attempt->rank_client.role == ROLE_ALONE)
		return recorder_finish(&attempt->recorder, message);
	free(TAKE(attempt->output));
	struct rank_result result;
	TRY(rank_client_leave(attempt->recorder.fd, attempt->recorder.pid, message, &result));
	attempt->leaves_collector = !result.is_last;
	if (attempt->leaves_collector)
		return NULL;
	SCOPED(memory) char *directory = getcwd(NULL, 0);
	bool is_near = *result.output_path == '/' || (directory && strcmp(directory, result.directory) == 0);
	attempt->output = is_near ? string_copy(result.output_path)
				  : string_format("%s/%s", result.directory, result.output_path);
	attempt->lowest_rank = result.lowest_rank;
	attempt->rank_count = result.rank_count;
	return NULL;
}

/// Runs the program to its end, and has the profile saved.
static struct error *supervise(struct attempt *attempt)
{
	struct invocation *call = attempt->call;
	struct recorder *recorder = &attempt->recorder;
	// The status must be the program's even if nobody reads our messages.
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	descriptors_close_others((int[]){ attempt->spawn.gate_fd, recorder->fd, attempt->junit.fd }, 3);
	if (!attempt->settings->quiet && !attempt->settings->pages && attempt->rank_client.role != ROLE_GUEST)
		say_if_unreachable(&attempt->spawn);
	struct error *err = spawn_release(&attempt->spawn, call->operands[0]);
	if (err) {
		call->status = status_of_failed_exec(error_number(err));
		error_free(finish(attempt, (struct owner_message){ call->status, .discard = true }));
		return err;
	}
	// A pipe must close when the program closes it, as it would without us.
	descriptor_silence(STDIN_FILENO);
	descriptor_silence(STDOUT_FILENO);

	const struct launcher *launcher = &attempt->rank_client.launcher;
	struct spawn_end end = spawn_wait(
		&attempt->spawn,
		&(struct spawn_waiting){ recorder->pid, attempt->settings->quiet ? NULL : say_lingering,
					 launcher->signals_groups ? launcher->pid : 0 });
	recorder->pid = end.reaped_ignored ? 0 : recorder->pid;
	err = error_wrap(finish(attempt, (struct owner_message){ .exit = end.status }),
			 "the command exited with %d, but its profile was not saved", end.status);
	const struct run_settings *settings = call->settings;
	if (err && (attempt->rank_client.owner.step.rank < 0 || settings->budgets.limits.count))
		return err;
	if (err) { // A launcher would answer a status of ours by killing the ranks that still run.
		terminal_say("%s", error_text(err));
		error_free(err);
		free(TAKE(attempt->output));
	}
	call->status = end.status;
	if (end.died_of_ctrl_c) // After the summary, and whatever a front end has yet to do.
		atexit(spawn_die_of_ctrl_c);
	return NULL;
}

static struct error *record(struct attempt *attempt)
{
	if (attempt->rank_client.role == ROLE_GUEST) {
		TRY(join_collector(attempt));
		return supervise(attempt);
	}
	SCOPED(endpoint) struct endpoint *endpoint = NULL;
	TRY(endpoint_open(&endpoint));
	struct error *err = start_collector(attempt, endpoint);
	endpoint_close(
		endpoint); // Or a dead collector's door would still take callers, and keep them waiting.
	err = err ? err : supervise(attempt);
	if (!attempt->leaves_collector)
		endpoint_remove(endpoint);
	return err;
}

/// A name with %r asks for a profile of each rank, and a front end's tool has one too.
static bool wants_shared_collector(const struct recorder_settings *settings)
{
	const char *output = settings->output;
	return !settings->pages && !settings->literal_output &&
	       !(output && (strstr(output, "%r") || file_is_stream(output)));
}

static void meet_other_ranks(struct attempt *attempt)
{
	const struct recorder_settings *settings = attempt->settings;
	struct rank_client *rank_client = &attempt->rank_client;
	if (rank_client->owner.step.rank < 0 || !wants_shared_collector(settings))
		return;
	SCOPED(error)
	struct error *err = rank_client_attend(rank_client, attempt->call->options_hash,
					       &settings->recording.steering.ranks);
	if (err)
		terminal_say("%s, so rank %d gets a profile of its own", error_text(err),
			     rank_client->owner.step.rank);
	if (rank_client->role == ROLE_FOUNDER)
		rank_client_claim_name(rank_client, settings->output);
}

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
	const struct selectors everything = { 0 };
	SCOPED(budgets) struct budgets budgets = { 0 };
	TRY(budgets_prepare(&settings->budgets, &everything, &budgets));
	if (budgets.list.count && settings->recorder.output && file_is_stream(settings->recorder.output))
		return error_new("--max reads the profile back, so -o must name a regular file");
	TRY(held_stream_open(settings->budgets.junit, &attempt->junit));
	if (attempt->junit.fd >= 0)
		settings->budgets.junit = attempt->junit.path;
	ARRAY_EACH(budget, &budgets.list)
		settings->recorder.recording.leaks |= budget->metric == &metric_lost;
	TRY(record(attempt));
	if (!attempt->output)
		return NULL;
	TRY(summarise(attempt));
	if (!budgets.list.count)
		return NULL;

	bool any_over = false, lists_all = !settings->recorder.quiet && is_first_of_job(attempt);
	TRY(budgets_apply(&budgets, attempt->output, stderr, lists_all, &any_over));
	if (any_over && !is_first_of_job(attempt))
		terminal_say("that is in %s", attempt->output);
	if (any_over && !attempt->call->status)
		attempt->call->status = STATUS_OVER_BUDGET;
	return NULL;
}

/// Lists the files of the command, which our outputs must not replace.
static struct error *list_command_files(struct invocation *call)
{
	char path[PATH_MAX];
	if (program_search(call->operands[0], getenv("PATH"), path))
		TRY(file_uses_read(&call->files, "the program", path));
	// A script is one of these. A file with a name of ours is meant to be ours.
	for (char **word = call->operands + 1; *word; word++)
		if (fnmatch("*.tally", *word, 0) != 0 && fnmatch("*.tlog", *word, 0) != 0)
			TRY(file_uses_read(&call->files, "an argument of the command", *word));
	TRY(file_uses_read(&call->files, "the command's standard input", "/dev/stdin"));
	TRY(file_uses_read(&call->files, "the command's standard output", "/dev/stdout"));
	return file_uses_read(&call->files, "the command's standard error", "/dev/stderr");
}

static struct error *run(struct invocation *call)
{
	struct run_settings *settings = call->settings;
	struct steering_options *steering = &settings->recorder.recording.steering;
	descriptors_reserve_standard();
	TRY(pages_check(call, &settings->recorder));
	SCOPED(attempt)
	struct attempt attempt = { call,           &settings->recorder, rank_client_none(), { .gate_fd = -1 },
				   .junit.fd = -1, .rank_count = 1 };
	const struct output_owner *owner = &attempt.rank_client.owner;
	attempt.lowest_rank = owner->step.rank;
	if (rank_is_left_out(&steering->ranks, owner->step.rank))
		return run_unrecorded(call, &owner->step, &steering->ranks);

	if (settings->recorder.pages && steering->ranks.count && owner->step.rank < 0)
		return error_new("--pages traces all that the command starts, so for --ranks it has to be "
				 "started by the launcher: mpirun heaptally run --pages ...");

	TRY(list_command_files(call));
	meet_other_ranks(&attempt);
	SCOPED(memory) char *junit = output_name(settings->budgets.junit, owner, getpid());
	SCOPED(memory) char *log = output_name(steering->log_path, owner, getpid());
	settings->budgets.junit = junit;
	TRY(file_uses_write(&call->files, "--junit", junit));
	steering->log_path = settings->recorder.literal_output ? steering->log_path : log;
	return record_within_budgets(&attempt, settings);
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
