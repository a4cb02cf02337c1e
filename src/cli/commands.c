/// The table of commands.
#include "cli/command.h"

#include "base/suggest.h"

#include <string.h>

extern const struct command access_flags_command;
extern const struct command attach_command;
extern const struct command check_command;
extern const struct command collect_command;
extern const struct command ctl_command;
extern const struct command diff_command;
extern const struct command doctor_command;
extern const struct command export_command;
extern const struct command help_command;
extern const struct command inspect_command;
extern const struct command log_command;
extern const struct command merge_command;
extern const struct command module_command;
extern const struct command name_cells_command;
extern const struct command report_command;
extern const struct command run_command;
extern const struct command self_attach_command;
extern const struct command symbolize_command;
extern const struct command top_command;
extern const struct command view_command;

// clang-format off
const struct command *const commands[] = {
	&run_command,
	&ctl_command,
	&top_command,
	&attach_command,
	&inspect_command,
	&report_command,
	&view_command,
	&export_command,
	&diff_command,
	&check_command,
	&log_command,
	&merge_command,
	&symbolize_command,
	&module_command,
	&access_flags_command,
	&doctor_command,
	&help_command,
	&collect_command,
	&self_attach_command,
	&name_cells_command,
	NULL,
};
// clang-format on

const struct command *command_find(const char *name)
{
	const struct command *const *command = commands;
	while (*command && strcmp((*command)->name, name) != 0)
		command++;
	return *command;
}

struct error *command_require(const char *name, const struct command **out)
{
	const struct command *found = command_find(name);
	if (found) {
		*out = found;
		return NULL;
	}
	struct suggestion suggestion = { .typed = name };
	for (const struct command *const *command = commands; *command; command++)
		if (!(*command)->hidden)
			suggestion_offer(&suggestion, (*command)->name);
	if (suggestion.best)
		return error_new("'%s' is not a command; did you mean '%s'?", name, suggestion.best);
	return error_new("'%s' is not a command; to profile a program, put 'run --' before it", name);
}
