/// `heaptally collect PID`: how an agent that was only preloaded gets a collector. Not for people.
#include "base/file.h"
#include "base/memory.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/recorder.h"

#include <string.h>

static struct error *start(struct invocation *call, const struct endpoint *endpoint, pid_t pid)
{
	const struct recorder_settings *settings = call->settings;
	const char *const outputs[] = { settings->output, settings->recording.steering.log_path };
	for (size_t i = 0; i < LENGTH(outputs); i++)
		if (outputs[i] && file_descriptor_named(outputs[i]) == STDOUT_FILENO)
			return error_new("only `heaptally run` can write to standard output; name a file");
	SCOPED(memory) char *executable = string_format("/proc/%d/exe", pid);
	TRY(file_uses_read(&call->files, "the program", executable));
	char program[PATH_MAX];
	file_peek(program, sizeof program, "/proc/%d/cmdline", pid);
	SCOPED(memory) char *output = NULL;
	TRY(recorder_choose_output(settings, &(struct output_owner){ step_find() },
				   *program ? program : "program", pid, &call->files, &output));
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
	struct error *err = start(call, endpoint, (pid_t)pid);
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
