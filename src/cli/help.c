/// Prints --help from the tables of commands and options.
#include "cli/help.h"

#include "base/memory.h"
#include "base/terminal.h"
#include "compat/front_end.h"

#include <string.h>

enum {
	OPTION_TEXT_COLUMN = 28,
	COMMAND_TEXT_COLUMN = 14,
	MIN_WIDTH = 60,
	MAX_WIDTH = 100,
};

/// Prints one line of `text`, broken between words, given that the cursor is at column `indent`.
static void print_wrapped(FILE *out, const char *text, size_t indent)
{
	size_t width = LESSER(GREATER(terminal_columns(out, 80), MIN_WIDTH), MAX_WIDTH);
	for (size_t column = indent; *text && *text != '\n'; text += strspn(text, " ")) {
		size_t length = strcspn(text, " \n");
		if (column > indent && column + 1 + length >= width) {
			fprintf(out, "\n%*s", (int)indent, "");
			column = indent;
		}
		column += length + (column > indent && fputc(' ', out) != EOF);
		fwrite(text, 1, length, out);
		text += length;
	}
	fputc('\n', out);
}

static const char *next_line(const char *line)
{
	line = strchrnul(line, '\n');
	return line + (*line == '\n');
}

static void print_verbatim(FILE *out, const char *line, const char *indent)
{
	int length = (int)strcspn(line, "\n");
	fprintf(out, "%s%.*s\n", length ? indent : "", length, line);
}

static void print_paragraphs(FILE *out, const char *text)
{
	fputc('\n', out);
	for (const char *line = text; *line; line = next_line(line)) {
		if (*line == ' ')
			print_verbatim(out, line, "");
		else
			print_wrapped(out, line, 0);
	}
}

static void print_heading(FILE *out, const char *title)
{
	fprintf(out, "\n%s%s:%s\n", terminal_style(out, STYLE_BOLD), title, terminal_style(out, STYLE_PLAIN));
}

static void print_row(FILE *out, const char *term, const char *text, int column)
{
	if ((int)strlen(term) + 4 > column)
		fprintf(out, "  %s\n%*s", term, column, "");
	else
		fprintf(out, "  %-*s", column - 2, term);
	print_wrapped(out, text, (size_t)column);
}

static void print_option(FILE *out, const struct option_spec *spec)
{
	const char letter[] = { '-', spec->letter, ',', '\0' };
	const char *value = option_value_name(spec);
	const char *form = spec->implied ? "%3s --%s[=%s]" : value ? "%3s --%s %s" : "%3s --%s";
	SCOPED(memory) char *term = string_format(form, spec->letter ? letter : "", spec->name, value);

	SCOPED(memory) char *choices = spec->choices ? option_choices_text(spec->choices) : NULL;
	SCOPED(memory)
	char *text = string_format("%s%s%s%s", spec->help, choices ? ": " : "", choices ? choices : "",
				   spec->kind == OPTION_LIST ? " (may be repeated)" : "");
	print_row(out, term, text, OPTION_TEXT_COLUMN);
}

static void print_options(FILE *out, const struct command *command)
{
	const char *heading = "";
	for (struct option_place place = { 0 }; options_next(command->groups, &place);) {
		if (!command_lists(command, place.spec))
			continue;
		const char *title = place.use->group->title ? place.use->group->title : "Options";
		if (strcmp(title, heading) != 0)
			print_heading(out, title);
		heading = title;
		print_option(out, place.spec);
	}
}

static void print_config_help(FILE *out)
{
	print_heading(out, "Settings");
	print_row(out, "    --config FILE", "read options from an INI file, as 'name = value'",
		  OPTION_TEXT_COLUMN);
	print_paragraphs(out, "Each --long-name is also the variable HEAPTALLY_LONG_NAME. The command line "
			      "wins, then the environment, then the file.");
}

void help_print_command(const struct command *command, FILE *out)
{
	fprintf(out, "Usage: heaptally %s%s%s%s%s\n", command->name, command->groups ? " [OPTIONS]" : "",
		command->stops_at_operand && command->operands && !strstr(command->operands, "[--]") ? " [--]"
												     : "",
		command->operands ? " " : "", command->operands ? command->operands : "");
	SCOPED(memory) char *summary = string_format("%s.", command->summary);
	print_paragraphs(out, summary);
	if (command->description)
		print_paragraphs(out, command->description);
	print_options(out, command);
	if (command->configurable)
		print_config_help(out);
	if (command->examples) {
		print_heading(out, "Examples");
		for (const char *line = command->examples; *line; line = next_line(line))
			print_verbatim(out, line, "  ");
	}
}

void help_print_overview(FILE *out)
{
	fputs("Usage: heaptally COMMAND [OPTIONS] [ARGUMENTS]\n", out);
	print_paragraphs(out, "Shows where the memory of a program, and of all that it starts, went.");
	print_heading(out, "Commands");
	for (const struct command *const *command = commands; *command; command++)
		if (!(*command)->hidden)
			print_row(out, (*command)->name, (*command)->summary, COMMAND_TEXT_COLUMN);
	print_heading(out, "Other tools' command lines");
	SCOPED(memory) char *others = front_end_names();
	fputs("  ", out);
	print_wrapped(out, others, 2);
	print_heading(out, "To start");
	fputs("  heaptally run -- ./program arguments    record it, and print a summary\n"
	      "  heaptally report                        more about the newest profile here\n"
	      "  heaptally help run                      the options of a command\n"
	      "  heaptally --version\n",
	      out);
}

void help_print_version(FILE *out)
{
	fputs("heaptally " HEAPTALLY_VERSION "\n", out);
}

static struct error *show_help(struct invocation *call)
{
	if (!call->operand_count) {
		help_print_overview(stdout);
		return NULL;
	}
	const struct command *command = NULL;
	TRY(command_require(call->operands[0], &command));
	help_print_command(command, stdout);
	return NULL;
}

const struct command help_command = {
	.name = "help",
	.summary = "List the commands, or describe one",
	.operands = "[COMMAND]",
	.max_operands = 1,
	.run = show_help,
};
