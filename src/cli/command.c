/// Calling a command: from its arguments to its exit status.
#include "cli/command.h"

#include "base/memory.h"
#include "base/terminal.h"
#include "cli/help.h"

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
	ARRAY_EACH(given, &call->options.given)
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
	array_free(&call->operand_list);
	drop_option_values(&call->options);
	drop_file_uses(&call->files);
}

static bool is_for_another_command(const struct ini_entry *entry, bool shared)
{
	for (const struct command *const *command = commands; *command; command++) {
		if (shared ? (*command)->configurable && options_find_key((*command)->groups, entry->key).spec
			   : ini_name_is(entry->section, (*command)->name))
			return true;
	}
	return false;
}

static struct error *check_operands(const struct invocation *call)
{
	const struct command *command = call->command;
	if (call->operand_list.count < command->min_operands)
		return error_new("%s needs %s", command->name, command->operands);
	if (call->operand_list.count > command->max_operands)
		return error_new("'%s' is one argument too many for %s",
				 call->operand_list.items[command->max_operands], command->name);
	return NULL;
}

static struct error *prepare(struct invocation *call, char *const *arguments)
{
	TRY(invocation_read_arguments(call, arguments));
	if (call->wants_help)
		return NULL;
	if (call->command->configurable)
		TRY(option_values_read_config(&call->options, call->command->name, is_for_another_command));
	TRY(option_values_apply(&call->options, call->settings));
	TRY(check_operands(call));
	call->operand_count = array_add(&call->operand_list, NULL);
	call->operands = call->operand_list.items;
	for (size_t i = 0; call->command->reads_operands && i < call->operand_count; i++)
		TRY(file_uses_read(&call->files, "among the inputs", call->operands[i]));
	TRY(file_uses_read(&call->files, "the file of --config", call->options.config_path));
	return options_list_files(call->command->groups, call->settings, &call->files);
}

static struct error *flush_output(void)
{
	if (fflush(stdout) != 0)
		return error_from_errno(errno, "cannot write the output");
	return ferror(stdout) ? error_new("cannot write the output") : NULL;
}

int command_call(const struct command *command, char *const *arguments)
{
	SCOPED(invocation) struct invocation call = { command, .options.groups = command->groups };
	call.settings = command->defaults ? memory_copy(command->defaults, command->settings_size)
					  : memory_new(command->settings_size, 1);
	int failure_status = command->failure_status ? command->failure_status : STATUS_BAD_INPUT;

	SCOPED(error) struct error *err = prepare(&call, arguments);
	if (err) {
		terminal_say("%s", error_text(err));
		fprintf(stderr, "See 'heaptally %s --help'.\n", command->name);
		return failure_status;
	}
	if (call.wants_help)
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
