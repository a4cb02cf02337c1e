/// Splits a command's arguments into options and operands.
#include "cli/command.h"

#include "base/memory.h"

#include <string.h>

static struct error *unknown_option(const struct command *command, const char *typed, const char *name)
{
	const char *near = options_suggest(command->groups, name);
	if (near)
		return error_new("%s has no option %s; did you mean --%s?", command->name, typed, near);
	return error_new("%s has no option %s", command->name, typed);
}

/// `*value` is what was attached to the option, or NULL. Otherwise the next argument is taken.
static struct error *take_value(const char *typed, char *const **rest, const char **value)
{
	if (!*value && !**rest)
		return error_new("%s needs a value", typed);
	if (!*value)
		*value = *(*rest)++;
	return NULL;
}

static struct error *add_option(struct invocation *call, struct option_place place, const char *typed,
				const char *value, char *const **rest)
{
	if (!value)
		value = place.spec->kind == OPTION_FLAG ? "yes" : place.spec->implied;
	TRY(take_value(typed, rest, &value));
	option_values_add(&call->options, (struct assignment){ place, value, SOURCE_ARGUMENTS, typed });
	return NULL;
}

static struct error *read_long(struct invocation *call, const char *argument, char *const **rest)
{
	const struct command *command = call->command;
	size_t length = strcspn(argument, "=");
	SCOPED(memory) char *typed = string_copy_n(argument, length);
	const char *name = typed + 2;
	const char *value = argument[length] ? argument + length + 1 : NULL;

	struct option_place place = options_find(command->groups, name);
	if (place.spec)
		return add_option(call, place, typed, value, rest);
	if (strcmp(name, "help") == 0) {
		call->wants_help = true;
		return NULL;
	}
	if (command->configurable && strcmp(name, "config") == 0) {
		call->options.config_path = value;
		return take_value(typed, rest, &call->options.config_path);
	}
	if (strncmp(name, "no-", 3) == 0)
		place = options_find(command->groups, name + 3);
	if (!place.spec || place.spec->kind != OPTION_FLAG)
		return unknown_option(command, typed, name);
	if (value)
		return error_new("%s takes no value", typed);
	return add_option(call, place, typed, "no", rest);
}

static struct option_place find_letter(const struct option_use *uses, char letter)
{
	for (struct option_place place = { 0 }; options_next(uses, &place);)
		if (place.spec->letter == letter)
			return place;
	return (struct option_place){ 0 };
}

/// "-q", "-qo FILE" or "-oFILE".
static struct error *read_letters(struct invocation *call, const char *argument, char *const **rest)
{
	const struct command *command = call->command;
	// "-output x" would otherwise write to a file named "utput".
	SCOPED(memory) char *word = string_copy_n(argument + 1, strcspn(argument + 1, "="));
	if (strlen(word) > 1 && options_find(command->groups, word).spec)
		return error_new("write --%s with two dashes", word);

	for (const char *at = argument + 1; *at; at++) {
		struct option_place place = find_letter(command->groups, *at);
		if (!place.spec && *at == 'h') {
			call->wants_help = true;
			return NULL;
		}
		if (!place.spec)
			return unknown_option(command, argument, word);
		const char typed[] = { '-', *at, '\0' };
		if (place.spec->kind != OPTION_FLAG)
			return add_option(call, place, typed, at[1] ? at + 1 + (at[1] == '=') : NULL, rest);
		TRY(add_option(call, place, typed, NULL, rest));
	}
	return NULL;
}

struct error *invocation_read_arguments(struct invocation *call, char *const *arguments)
{
	bool options_ended = false;
	while (*arguments && !call->wants_help) {
		char *argument = *arguments++;
		if (options_ended || argument[0] != '-' || !argument[1]) {
			array_add(&call->operand_list, argument);
			options_ended |= call->command->stops_at_operand;
		} else if (strcmp(argument, "--") == 0) {
			options_ended = true;
		} else if (argument[1] == '-') {
			TRY(read_long(call, argument, &arguments));
		} else {
			TRY(read_letters(call, argument, &arguments));
		}
	}
	return NULL;
}
