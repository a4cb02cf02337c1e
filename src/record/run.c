/// Starts the program and a collector, or joins the collector of the node's other ranks, and waits.
#include "record/run.h"

#include "base/descriptors.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/quote.h"
#include "record/pages.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>

enum {
	STATUS_CANNOT_RUN = 126,
	STATUS_NOT_FOUND = 127
};

void drop_attempt(struct attempt *attempt)
{
	drop_spawn(&attempt->spawn);
	drop_rank_client(&attempt->rank_client);
	free(attempt->output);
	free(attempt->log_path);
}

static void say_lingering(const char *description)
{
	terminal_say("the command has ended; waiting for %s (Ctrl-C stops the recording)", description);
}

/// Or the user would learn it only from the summary, perhaps hours later.
static void say_if_unreachable(const struct spawn *spawn)
{
	static const char *const reasons[PRELOAD_STATUS_COUNT] = {
		[PRELOAD_STATIC] = "is statically linked",
		[PRELOAD_PRIVILEGED] = "is setuid, setgid or has file capabilities",
		[PRELOAD_32_BIT] = "is a 32-bit program",
		[PRELOAD_OTHER_MACHINE] = "is built for another processor",
		[PRELOAD_OTHER_LIBC] = "does not use glibc",
	};
	const char *name = basename(spawn->path);
	if (reasons[spawn->preload_status] && !program_is_loader(name))
		terminal_say("%s %s, so do not expect its heap to be recorded", name,
			     reasons[spawn->preload_status]);
}

static int status_of_failed_exec(int number)
{
	return number == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
}

/// Takes over `err`. A program's name that holds blanks or a shell's operators is most likely a command in
/// quotes.
static struct error *suggest_shell(struct error *err, const char *program)
{
	if (!strpbrk(program, " |;&<>"))
		return err;
	SCOPED(error) struct error *cause = err;
	SCOPED(memory) char *quoted = shell_quote(program);
	return error_new("%s. To run it with a shell: heaptally run -- sh -c %s", error_text(cause), quoted);
}

/// For a rank that --ranks leaves out.
static struct error *run_unrecorded(struct attempt *attempt, const struct step *step,
				    const struct rank_filter *filter)
{
	if (step->rank == 0 && step->rank_count && (uint32_t)rank_first_chosen(filter) >= step->rank_count)
		terminal_say("--ranks names none of this job's ranks, 0 to %u, so nothing is recorded",
			     step->rank_count - 1);
	execvp(attempt->command[0], attempt->command);
	attempt->status = status_of_failed_exec(errno);
	return error_from_errno(errno, "cannot run %s", attempt->command[0]);
}

static struct error *prepare_program(struct attempt *attempt, const char *address)
{
	const struct recorder_settings *settings = attempt->settings;
	SCOPED(memory) char *agent_path = NULL;
	TRY(spawn_find_agent(&agent_path));
	return spawn_prepare(
		&(struct spawn_request){ attempt->command, agent_path, address, .is_traced = settings->pages,
					 .fixes_addresses = settings->pages && !settings->keep_aslr },
		&attempt->spawn);
}

static struct error *start_collector(struct attempt *attempt, const struct endpoint *endpoint)
{
	const struct spawn *spawn = &attempt->spawn;
	struct rank_client *rank_client = &attempt->rank_client;
	TRY(prepare_program(attempt, endpoint->address_text));
	TRY(recorder_choose_output(attempt->settings, &rank_client->owner, attempt->command[0], spawn->pid,
				   attempt->files, &attempt->output));
	SCOPED(memory) char *command = shell_join(attempt->command);
	const struct job_options job = { rank_client->owner.step.node, rank_client->owner.step.rank,
					 rank_client->role == ROLE_STARTER ? &rank_client->rank_server : NULL,
					 rank_client->owner.step.rank_count };
	if (rank_client->role == ROLE_STARTER) // The program has its own binding already.
		step_unbind(&rank_client->launcher);
	TRY(recorder_start(attempt->settings, endpoint,
			   (struct collector_options){ .output_path = attempt->output,
						       .command = command,
						       .root_pid = spawn->pid,
						       .root_path = spawn->path,
						       .root_preload_status = spawn->preload_status,
						       .job = job.rank < 0 ? NULL : &job },
			   &attempt->recorder));
	drop_rank_client(rank_client);
	return NULL;
}

static struct error *join_collector(struct attempt *attempt)
{
	struct rank_client *rank_client = &attempt->rank_client;
	TRY(prepare_program(attempt, rank_client->greeting.address_text));
	rank_client_join(rank_client, &attempt->spawn);
	attempt->recorder =
		(struct recorder){ rank_client->greeting.collector_pid, take_fd(&rank_client->connection) };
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
	struct recorder *recorder = &attempt->recorder;
	// The status must be the program's even if nobody reads our messages.
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	descriptors_close_others((int[]){ attempt->spawn.gate_fd, recorder->fd, attempt->kept_fd }, 3);
	if (!attempt->settings->quiet && !attempt->settings->pages &&
	    attempt->rank_client.role != ROLE_JOINER)
		say_if_unreachable(&attempt->spawn);
	struct error *err = spawn_release(&attempt->spawn, attempt->command[0]);
	if (err) {
		attempt->status = status_of_failed_exec(error_number(err));
		error_free(finish(attempt, (struct owner_message){ attempt->status, .discard = true }));
		return attempt->status == STATUS_NOT_FOUND ? suggest_shell(err, attempt->command[0]) : err;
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
	if (err && (attempt->rank_client.owner.step.rank < 0 || attempt->needs_profile))
		return err;
	if (err) { // A launcher would answer a status of ours by killing the ranks that still run.
		terminal_say("%s", error_text(err));
		error_free(err);
		free(TAKE(attempt->output));
	}
	attempt->status = end.status;
	if (end.died_of_ctrl_c) // After the summary, and whatever a front end has yet to do.
		atexit(spawn_die_of_ctrl_c);
	return NULL;
}

struct error *attempt_record(struct attempt *attempt)
{
	if (attempt->rank_client.role == ROLE_JOINER) {
		TRY(join_collector(attempt));
		return supervise(attempt);
	}
	SCOPED(endpoint) struct endpoint *endpoint = NULL;
	TRY(endpoint_open(&endpoint));
	struct error *err = start_collector(attempt, endpoint);
	// Left open, the socket would accept connections after the collector has died, and keep them waiting.
	endpoint_close(endpoint);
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
	struct error *err =
		rank_client_connect(rank_client, settings->values->hash, &settings->recording.steering.ranks);
	if (err)
		terminal_say("%s, so rank %d gets a profile of its own", error_text(err),
			     rank_client->owner.step.rank);
	if (rank_client->role == ROLE_STARTER)
		rank_client_lock_name(rank_client, settings->output);
}

/// Lists the files of the command, which our outputs must not replace.
static struct error *list_command_files(struct attempt *attempt)
{
	char path[PATH_MAX];
	if (program_search(attempt->command[0], getenv("PATH"), path))
		TRY(file_uses_read(attempt->files, "the program", path));
	// A script is one of these. A file with a name of ours is meant to be ours.
	for (char *const *word = attempt->command + 1; *word; word++)
		if (fnmatch("*.tally", *word, 0) != 0 && fnmatch("*.tlog", *word, 0) != 0)
			TRY(file_uses_read(attempt->files, "an argument of the command", *word));
	TRY(file_uses_read(attempt->files, "the command's standard input", "/dev/stdin"));
	TRY(file_uses_read(attempt->files, "the command's standard output", "/dev/stdout"));
	return file_uses_read(attempt->files, "the command's standard error", "/dev/stderr");
}

struct error *attempt_begin(struct attempt *attempt, struct recorder_settings *settings, char *const *command,
			    struct file_uses *files)
{
	*attempt = (struct attempt){ settings,          command,       files,          rank_client_none(),
				     { .gate_fd = -1 }, .kept_fd = -1, .rank_count = 1 };
	struct steering_options *steering = &settings->recording.steering;
	descriptors_reserve_standard();
	TRY(pages_check(settings));
	const struct output_owner *owner = &attempt->rank_client.owner;
	attempt->lowest_rank = owner->step.rank;
	if (rank_is_excluded(&steering->ranks, owner->step.rank))
		return run_unrecorded(attempt, &owner->step, &steering->ranks);

	if (settings->pages && steering->ranks.count && owner->step.rank < 0)
		return error_new("--pages traces all that the command starts, so for --ranks it has to be "
				 "started by the launcher: mpirun heaptally run --pages ...");

	TRY(list_command_files(attempt));
	meet_other_ranks(attempt);
	if (!settings->literal_output)
		steering->log_path = attempt->log_path = output_name(steering->log_path, owner, getpid());
	return NULL;
}
