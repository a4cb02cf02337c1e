/// Manual pages and shell completions, made at build time from the tables that --help reads.
#pragma once

#include "cli/command.h"

void write_overview_page(FILE *out);
void write_command_page(FILE *out, const struct command *command);

void write_bash_completion(FILE *out);
void write_zsh_completion(FILE *out);
void write_fish_completion(FILE *out);

/// Declares `command` as each one that is listed.
#define COMMANDS_EACH(command) \
	for (const struct command *const *row_ = commands, *command; (command = *row_); row_++) \
		if (!command->hidden)

/// Declares `place` as each listed option of a command.
#define OPTIONS_EACH(place, command) \
	for (struct option_place place = { 0 }; options_next((command)->groups, &place);) \
		if (command_lists(command, place.spec))
