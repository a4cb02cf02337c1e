/// `heaptally collect PID`: how an agent that was only preloaded gets a collector. Not for people.
#include "base/terminal.h"
#include "cli/command.h"
#include "record/recorder.h"

static struct error *collect(struct invocation *call)
{
	struct recorder_settings *settings = call->settings;
	settings->quiet = true;
	const char *budgets = getenv("HEAPTALLY_MAX");
	if (budgets && *budgets)
		terminal_say("HEAPTALLY_MAX is not checked without 'heaptally run'; use 'heaptally check' on "
			     "the profile");
	int32_t pid = 0;
	TRY(parse_pid(call->operands[0], &pid));
	return recorder_start_unowned(settings, pid, &call->files, STDOUT_FILENO);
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
