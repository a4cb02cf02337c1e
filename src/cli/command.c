/// Calling a command: from its arguments to its exit status.
#include "cli/command.h"

#include "base/memory.h"
#include "base/terminal.h"
#include "cli/help.h"
#include "cli/request.h"

#include <errno.h>
#include <string.h>

bool command_lists(const struct command *command, const struct option_spec *spec)
{
	for (const char *const *name = command->refused; name && *name; name++)
		if (strcmp(*name, spec->name) == 0)
			return false;
	return !spec->hidden;
}

bool invocation_given(const struct invocation *call, const char *name)
{
	ARRAY_EACH(given, &call->given)
		if (strcmp(*given, name) == 0)
			return true;
	return false;
}

static void drop_invocation(struct invocation *call)
{
	if (call->command->release)
		call->command->release(call->settings);
	options_release(call->command->groups, call->settings);
	free(call->settings);
	array_free(&call->given);
	drop_file_uses(&call->files);
}

static struct error *check_operands(const struct request *request)
{
	const struct command *command = request->command;
	if (request->operands.count < command->min_operands)
		return error_new("%s needs %s", command->name, command->operands);
	if (request->operands.count > command->max_operands)
		return error_new("'%s' is one argument too many for %s",
				 request->operands.items[command->max_operands], command->name);
	return NULL;
}

static struct error *prepare(struct request *request, char *const *arguments, struct invocation *call)
{
	TRY(request_read_arguments(request, arguments));
	if (request->wants_help)
		return NULL;
	if (request->command->configurable)
		TRY(request_read_config(request));
	TRY(request_apply(request, call));
	TRY(check_operands(request));
	call->operand_count = array_add(&request->operands, NULL);
	call->operands = request->operands.items;
	for (size_t i = 0; request->command->reads_operands && i < call->operand_count; i++)
		TRY(file_uses_read(&call->files, "among the inputs", call->operands[i]));
	TRY(file_uses_read(&call->files, "the file of --config", request->config_path));
	return options_list_files(request->command->groups, call->settings, &call->files);
}

static struct error *flush_output(void)
{
	if (fflush(stdout) != 0)
		return error_from_errno(errno, "cannot write the output");
	return ferror(stdout) ? error_new("cannot write the output") : NULL;
}

int command_call(const struct command *command, char *const *arguments)
{
	SCOPED(request) struct request request = { .command = command };
	SCOPED(invocation) struct invocation call = { .command = command };
	call.settings = command->defaults ? memory_copy(command->defaults, command->settings_size)
					  : memory_new(command->settings_size, 1);
	int failure_status = command->failure_status ? command->failure_status : STATUS_BAD_INPUT;

	SCOPED(error) struct error *err = prepare(&request, arguments, &call);
	if (err) {
		terminal_say("%s", error_text(err));
		fprintf(stderr, "See 'heaptally %s --help'.\n", command->name);
		return failure_status;
	}
	if (request.wants_help)
		help_print_command(command, stdout);
	else
		err = command->run(&call);
	if (!err)
		err = flush_output();
	if (!err)
		return call.status;
	terminal_say("%s", error_text(err));
	return call.status ? call.status : failure_status;
}
