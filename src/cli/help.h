/// The text of --help, made from the tables of commands and options.
#pragma once

#include "cli/command.h"

#include <stdio.h>

void help_print_overview(FILE *out);
void help_print_command(const struct command *command, FILE *out);
void help_print_version(FILE *out);
