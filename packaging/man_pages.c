#include "manuals.h"

#include "base/memory.h"
#include "compat/front_end.h"

#include <string.h>

/// One line of text, which ends at a newline, safe for roff.
static void put_line(FILE *out, const char *text)
{
	fputs("\\&", out);
	for (; *text && *text != '\n'; text++) {
		const char *escape = *text == '\\'   ? "\\e"
				     : *text == '-'  ? "\\-"
				     : *text == '\'' ? "\\(aq"
				     : *text == '`'  ? "\\(ga"
						     : NULL;
		escape ? fputs(escape, out) : fputc(*text, out);
	}
	fputc('\n', out);
}

/// As in --help: lines are paragraphs, unless they start with a space or `verbatim` holds.
static void put_lines(FILE *out, const char *text, bool verbatim)
{
	for (const char *line = text; *line; line = strchrnul(line, '\n'), line += *line == '\n') {
		bool is_kept = verbatim || *line == ' ';
		fputs(*line == '\n' ? ".PP\n" : is_kept ? ".nf\n" : "", out);
		if (*line != '\n')
			put_line(out, line);
		fputs(*line != '\n' && is_kept ? ".fi\n" : "", out);
	}
}

static void put_head(FILE *out, const char *name, const char *summary, const char *synopsis)
{
	fprintf(out, ".TH %s 1 \"\" \"heaptally " HEAPTALLY_VERSION "\"\n.nh\n.ad l\n.SH NAME\n%s \\- ", name,
		name);
	put_line(out, summary);
	fputs(".SH SYNOPSIS\n", out);
	put_line(out, synopsis);
}

static void put_option(FILE *out, const struct option_spec *spec)
{
	const char *value = option_value_name(spec);
	SCOPED(memory)
	char *term = string_format(spec->implied ? "--%s[=%s]"
				   : value       ? "--%s %s"
						 : "--%s",
				   spec->name, value);
	fputs(".TP\n\\fB", out);
	if (spec->letter)
		fprintf(out, "\\-%c, ", spec->letter);
	put_line(out, term);
	fputs("\\fR", out);
	SCOPED(memory) char *choices = spec->choices ? option_choices_text(spec->choices) : NULL;
	SCOPED(memory)
	char *text = string_format("%s%s%s%s", spec->help, choices ? ": " : "", choices ? choices : "",
				   spec->kind == OPTION_LIST ? " (may be repeated)" : "");
	put_line(out, text);
}

void write_command_page(FILE *out, const struct command *command)
{
	SCOPED(memory) char *name = string_format("heaptally-%s", command->name);
	SCOPED(memory)
	char *synopsis =
		string_format("heaptally %s%s %s", command->name, command->groups ? " [OPTIONS]" : "",
			      command->operands ? command->operands : "");
	put_head(out, name, command->summary, synopsis);
	if (command->description) {
		fputs(".SH DESCRIPTION\n", out);
		put_lines(out, command->description, false);
	}
	const struct option_group *group = NULL;
	OPTIONS_EACH(place, command) {
		fputs(group ? "" : ".SH OPTIONS\n", out);
		if (place.use->group != group && place.use->group->title)
			fprintf(out, ".SS %s\n", place.use->group->title);
		group = place.use->group;
		put_option(out, place.spec);
	}
	if (command->configurable) {
		fputs(".SH ENVIRONMENT\n", out);
		put_line(out, "Each --long-name is also the variable HEAPTALLY_LONG_NAME, and a key in the "
			      "INI file that --config names. "
			      "The command line wins, then the environment, then the file.");
	}
	if (command->examples) {
		fputs(".SH EXAMPLES\n", out);
		put_lines(out, command->examples, true);
	}
	fputs(".SH SEE ALSO\n.BR heaptally (1)\n", out);
}

void write_overview_page(FILE *out)
{
	put_head(out, "heaptally", "show where the memory of a program, and of all that it starts, went",
		 "heaptally COMMAND [OPTIONS] [ARGUMENTS]");
	fputs(".SH DESCRIPTION\n", out);
	put_line(out,
		 "heaptally records every allocation of an unmodified program and of all the processes that "
		 "it starts, with whole call stacks. Whatever could not be seen is stated.");
	fputs(".SH OPTIONS\n", out);
	put_option(out,
		   &(struct option_spec){ "help", 'h', .help = "list the commands; after one, describe it" });
	put_option(out, &(struct option_spec){ "version", 'V', .help = "print the version" });
	fputs(".SH COMMANDS\n", out);
	COMMANDS_EACH(command) {
		fprintf(out, ".TP\n.BR heaptally\\-%s (1)\n", command->name);
		put_line(out, command->summary);
	}
	SCOPED(memory) char *others = front_end_names();
	fputs(".PP\nThese commands take the options of other tools:\n", out);
	put_line(out, others);
	fputs(".SH EXAMPLES\n", out);
	put_lines(out, "heaptally run -- ./program arguments\nheaptally report\nheaptally view", true);
	fputs(".SH SEE ALSO\n", out);
	put_line(out, "The manual, in share/doc/heaptally under the prefix of the installation.");
}
