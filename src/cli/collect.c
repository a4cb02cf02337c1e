/// `heaptally collect PID`: how an agent that was only preloaded gets a collector. Not for people.
#include "base/file.h"
#include "base/memory.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/recorder.h"

#include <string.h>

static struct error *start(const struct recorder_settings *settings, const struct endpoint *endpoint,
			   pid_t pid)
{
	char program[PATH_MAX];
	file_peek(program, sizeof program, "/proc/%d/cmdline", pid);
	SCOPED(memory) char *output = NULL;
	TRY(recorder_choose_output(settings, &(struct output_owner){ step_find() },
				   *program ? program : "program", pid, &output));
	// Nobody stays to end it, so it ends with its last process.
	struct recorder recorder;
	TRY(recorder_start(settings, endpoint,
			   (struct collector_options){
				   .output_path = output, .root_pid = pid, .root_awaits_profile = true },
			   &recorder));
	close(recorder.fd);
	return NULL;
}

static struct error *collect(struct invocation *call)
{
	struct recorder_settings *settings = call->settings;
	settings->quiet = true;
	uint64_t pid;
	TRY(parse_count(call->operands[0], &pid));
	SCOPED(endpoint) struct endpoint *endpoint = NULL;
	TRY(endpoint_open(&endpoint));
	struct error *err = start(settings, endpoint, (pid_t)pid);
	if (err)
		endpoint_remove(endpoint);
	else
		fputs(endpoint->address_text, stdout);
	return error_wrap(err, "not recording");
}

static const struct option_use groups[] = { RECORDER_GROUPS(0), { 0 } };

const struct command collect_command = {
	.name = "collect",
	.summary = "Start a collector for a process that has preloaded the agent",
	.operands = "PID",
	.description =
		"The agent runs this when it finds no collector. It prints the new collector's address.",
	.groups = groups,
	.settings_size = sizeof(struct recorder_settings),
	.min_operands = 1,
	.max_operands = 1,
	.configurable = true,
	.hidden = true,
	.run = collect,
};
