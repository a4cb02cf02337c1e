/// `heaptally self-attach PID FILE`: the collector for a process that loads the agent itself, as the Python
/// and R packages do. It needs no ptrace.
///
/// Standard input and output are one stream socket to that process. This command sends a line with the
/// agent's path and one with the collector's address, which the process passes to heaptally_attach_self().
/// The recording ends at the next byte, or with the process; a '-' discards it. A third line then says that
/// the profile is saved.
#include "base/memory.h"
#include "base/proc.h"
#include "cli/command.h"
#include "launch/attach/remote.h"
#include "launch/spawn.h"
#include "record/recorder.h"
#include "wire/runtimes.h"

#include <poll.h>
#include <signal.h>
#include <string.h>

enum {
	LOOK_PERIOD_MS = 200
};

/// Two agents in one process would hook each other.
static struct error *check_agents(int32_t pid, const char *agent_path)
{
	SCOPED(proc_areas) struct proc_areas areas = { 0 };
	if (!proc_read_areas(pid, &areas))
		return error_new("cannot read /proc/%d/maps", pid);
	ARRAY_EACH(area, &areas)
		if (area_is_named(area, basename(agent_path)) && strcmp(area->name, agent_path) != 0)
			return error_new(
				"the process holds the agent of another installation or version, %s; "
				"restart it",
				area->name);
	return NULL;
}

/// Returns whether the process has asked to discard the recording. Its forked children may keep the socket
/// open after it has ended.
static bool wait_for_end(int32_t pid, const struct recorder *recorder)
{
	struct pollfd watched[] = { { STDIN_FILENO, POLLIN }, { recorder->fd, POLLIN } };
	struct proc_usage usage;
	while (poll(watched, LENGTH(watched), LOOK_PERIOD_MS) <= 0 && proc_read_usage(pid, &usage))
		continue;
	char request;
	return watched[0].revents && read(STDIN_FILENO, &request, 1) == 1 && request == '-';
}

static struct error *record(int32_t pid, const char *output, const char *agent_path,
			    struct endpoint *endpoint)
{
	struct recorder_settings settings = { .quiet = true,
					      .recording.runtimes_off = RUNTIMES_STARTING_EARLY };
	struct recorder recorder;
	TRY(recorder_start(
		&settings, endpoint,
		(struct collector_options){ .output_path = output, .root_pid = pid, .is_attached = true },
		&recorder));
	endpoint_close_sockets(endpoint);
	dprintf(STDOUT_FILENO, "%s\n%s\n", agent_path, endpoint->address_text);
	bool discard = wait_for_end(pid, &recorder);
	struct error *err =
		recorder_finish(&recorder, (struct owner_message){ EXIT_UNKNOWN, .discard = discard });
	endpoint_empty_rings(endpoint);
	return err;
}

static struct error *self_attach(struct invocation *call)
{
	int32_t pid = 0;
	TRY(parse_pid(call->operands[0], &pid));
	SCOPED(memory) char *agent_path = NULL, *output = NULL;
	TRY(spawn_find_agent(&agent_path));
	TRY(check_agents(pid, agent_path));
	TRY(recorder_choose_output(
		&(struct recorder_settings){ .output = call->operands[1], .literal_output = true },
		&(struct output_owner){ 0 }, "", pid, &call->files, &output));
	// The process must not find us among its children, and Ctrl-C is for it to handle.
	if (daemon(true, true) < 0)
		return error_from_errno(errno, "cannot start the collector");
	signal(SIGPIPE, SIG_IGN);

	SCOPED(endpoint) struct endpoint *endpoint = NULL;
	TRY(endpoint_open(&endpoint));
	struct error *err = record(pid, output, agent_path, endpoint);
	endpoint_remove(endpoint);
	if (!err)
		dprintf(STDOUT_FILENO, "saved\n");
	return err;
}

const struct command self_attach_command = {
	.name = "self-attach",
	.summary = "Start a collector for a process that loads the agent itself",
	.operands = "PID FILE",
	.description = "The Python and R packages run this for record().",
	.min_operands = 2,
	.max_operands = 2,
	.hidden = true,
	.run = self_attach,
};
