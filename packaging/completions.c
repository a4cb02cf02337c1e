#include "manuals.h"

#include "base/memory.h"
#include "compat/front_end.h"
#include "views/export/exporter.h"

#include <string.h>

struct spec_list {
	const struct option_spec **items;
	size_t count, capacity;
};

/// With those that the parser adds by itself.
static struct spec_list options_of(const struct command *command)
{
	static const struct option_spec help = { "help", .help = "describe this command",
						 .kind = OPTION_FLAG };
	static const struct option_spec config = { "config", 0, "FILE", "read options from an INI file",
						   OPTION_TEXT };
	struct spec_list list = { 0 };
	OPTIONS_EACH(place, command)
		array_add(&list, place.spec);
	if (command->configurable)
		array_add(&list, &config);
	array_add(&list, &help);
	return list;
}

static bool needs_value(const struct option_spec *spec)
{
	return option_value_name(spec) && !spec->implied;
}

static void add_word(char **words, const char *word)
{
	SCOPED(memory) char *before = *words;
	*words = before ? string_format("%s %s", before, word) : string_copy(word);
}

/// What an option takes, with spaces between; NULL if that is open. The caller frees it.
static char *values_of(const struct command *command, const struct option_spec *spec)
{
	char *words = NULL;
	for (const char *const *choice = spec->choices; choice && *choice; choice++)
		add_word(&words, *choice);
	if (strcmp(spec->name, "metric") == 0)
		for (size_t i = 0; i < metric_count; i++)
			add_word(&words, metrics[i]->name);
	if (strcmp(spec->name, "format") == 0 && strcmp(command->name, "export") == 0)
		for (const struct exporter *const *exporter = exporters; *exporter; exporter++)
			add_word(&words, (*exporter)->name);
	return words;
}

/// The first words that are no commands. The caller frees them.
static char *other_first_words(void)
{
	SCOPED(memory) char *names = front_end_names();
	char *words = string_copy("--help --version");
	for (char *rest = NULL, *name = strtok_r(names, ", ", &rest); name;
	     name = strtok_r(NULL, ", ", &rest))
		add_word(&words, name);
	return words;
}

/// Writes `text` for use between single quotes, with a backslash before each of `special`.
static void put_quoted(FILE *out, const char *text, const char *special)
{
	for (; *text; text++) {
		if (*text == '\'')
			fputs("'\\''", out);
		else
			fprintf(out, strchr(special, *text) ? "\\%c" : "%c", *text == '\n' ? ' ' : *text);
	}
}

/// Sets `options`, `valued` (those that take the next word), `runs` and, after such an option, `words`.
static void put_bash_command(FILE *out, const struct command *command)
{
	SCOPED(array) struct spec_list specs = options_of(command);
	fprintf(out, "\t%s)\n\t\truns=%s\n\t\toptions='", command->name,
		command->stops_at_operand ? "yes" : "");
	ARRAY_EACH(spec, &specs)
		fprintf(out, " --%s", (*spec)->name);
	fputs("'\n\t\tvalued='", out);
	ARRAY_EACH(spec, &specs)
		if (needs_value(*spec))
			fprintf(out, (*spec)->letter ? " --%s -%c" : " --%s", (*spec)->name, (*spec)->letter);
	fputs(" '\n\t\tcase $before in\n", out);
	ARRAY_EACH(spec, &specs) {
		SCOPED(memory) char *values = values_of(command, *spec);
		if (!values)
			continue;
		fprintf(out, (*spec)->letter ? "\t\t--%s | -%c" : "\t\t--%s", (*spec)->name, (*spec)->letter);
		fprintf(out, ") words='%s' ;;\n", values);
	}
	fputs("\t\tesac ;;\n", out);
}

void write_bash_completion(FILE *out)
{
	SCOPED(memory) char *others = other_first_words(), *names = NULL;
	COMMANDS_EACH(command)
		add_word(&names, command->name);
	fputs("_heaptally() {\n"
	      "\tlocal word=$2 before=$3 words= options= valued= runs= i=2\n"
	      "\t# Bash makes a word of each = and :.\n"
	      "\t[[ $before == = ]] && before=${COMP_WORDS[COMP_CWORD - 2]}\n"
	      "\tcase ${COMP_WORDS[1]} in\n",
	      out);
	COMMANDS_EACH(command)
		put_bash_command(out, command);
	fputs("\tesac\n"
	      "\twhile [[ $runs ]] && ((i < COMP_CWORD)); do\n"
	      "\t\tcase ${COMP_WORDS[i]} in\n"
	      "\t\t--) ((++i)); options=; break ;;\n"
	      "\t\t= | :) ((i += 2)) ;;\n"
	      "\t\t-*) [[ $valued == *\" ${COMP_WORDS[i]} \"* && ${COMP_WORDS[i + 1]} != = ]] && ((++i)); "
	      "((++i)) ;;\n"
	      "\t\t*) options=; break ;;\n"
	      "\t\tesac\n"
	      "\tdone\n"
	      "\tif ((COMP_CWORD == 1)); then\n",
	      out);
	fprintf(out,
		"\t\twords='%s %s'\n"
		"\telif [[ ${COMP_WORDS[1]} == help ]]; then\n"
		"\t\twords='%s'\n",
		names, others, names);
	fputs("\telif [[ $options && $word == -* ]]; then\n"
	      "\t\twords=$options\n"
	      "\telif [[ $runs && ${COMP_WORDS[COMP_CWORD]} != [=:] ]] && ((i <= COMP_CWORD)); then\n"
	      "\t\tif declare -F _command_offset >/dev/null; then\n"
	      "\t\t\t_command_offset $i\n"
	      "\t\telif ((i == COMP_CWORD)) && [[ $word != */* ]]; then\n"
	      "\t\t\tmapfile -t COMPREPLY < <(compgen -c -- \"$word\")\n"
	      "\t\tfi\n"
	      "\t\treturn\n"
	      "\tfi\n"
	      "\tmapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n"
	      "}\n"
	      "complete -o default -F _heaptally heaptally\n",
	      out);
}

static void put_zsh_option(FILE *out, const struct option_spec *spec, const char *values, bool by_letter)
{
	const char *repeats = spec->kind == OPTION_LIST || spec->kind == OPTION_CUSTOM ? "*" : "";
	if (by_letter)
		fprintf(out, " \\\n\t\t'%s-%c%s[", repeats, spec->letter, needs_value(spec) ? "+" : "");
	else
		fprintf(out, " \\\n\t\t'%s--%s%s[", repeats, spec->name, needs_value(spec) ? "=" : "");
	put_quoted(out, spec->help, "[]\\");
	fputc(']', out);
	if (needs_value(spec))
		fprintf(out, values ? ":value:(%s)" : ":value:_files", values);
	fputc('\'', out);
}

void write_zsh_completion(FILE *out)
{
	SCOPED(memory) char *others = other_first_words();
	fputs("#compdef heaptally\nlocal -a choices=(\n", out);
	COMMANDS_EACH(command) {
		fprintf(out, "\t'%s:", command->name);
		put_quoted(out, command->summary, "");
		fputs("'\n", out);
	}
	fprintf(out,
		")\n((CURRENT == 2)) && choices+=(%s)\n"
		"if ((CURRENT == 2)) || [[ $words[2] == help ]]; then\n"
		"\t_describe command choices\n\treturn\nfi\n"
		"shift words\n((CURRENT--))\ncase $words[1] in\n",
		others);
	COMMANDS_EACH(command) {
		SCOPED(array) struct spec_list specs = options_of(command);
		fprintf(out, "%s)\n\t_arguments -S%s", command->name,
			command->stops_at_operand ? " -A '-*'" : "");
		ARRAY_EACH(spec, &specs) {
			SCOPED(memory) char *values = values_of(command, *spec);
			put_zsh_option(out, *spec, values, false);
			if ((*spec)->letter)
				put_zsh_option(out, *spec, values, true);
		}
		fprintf(out, " \\\n\t\t'%s' ;;\n",
			command->stops_at_operand ? "*::command:_normal" : "*:file:_files");
	}
	fputs("*) _files ;;\nesac\n", out);
}

static void put_fish_option(FILE *out, const struct command *command, const struct option_spec *spec)
{
	SCOPED(memory) char *values = values_of(command, spec);
	fprintf(out, "complete -c heaptally -n '__heaptally_in %s' -l %s", command->name, spec->name);
	if (spec->letter)
		fprintf(out, " -s %c", spec->letter);
	if (needs_value(spec))
		fprintf(out, values ? " -x -a '%s'" : " -r -F", values);
	fputs(" -d '", out);
	put_quoted(out, spec->help, "\\");
	fputs("'\n", out);
}

/// Completes what follows our options as a command line of its own. The lone dash keeps fish's function from
/// taking the first of them for its own.
static void put_fish_program(FILE *out, const struct command *command, const struct spec_list *specs)
{
	fprintf(out,
		"complete -c heaptally -n '__heaptally_is %s' -x -a '(__fish_complete_subcommand "
		"--fcs-skip=2 -",
		command->name);
	ARRAY_EACH(spec, specs)
		if (needs_value(*spec))
			fprintf(out, (*spec)->letter ? " --%s -%c" : " --%s", (*spec)->name, (*spec)->letter);
	fputs(")'\n", out);
}

void write_fish_completion(FILE *out)
{
	SCOPED(memory) char *others = other_first_words();
	fprintf(out,
		"function __heaptally_is\n\tset -l words (commandline -opc)\n\ttest \"$words[2]\" = "
		"\"$argv\"\nend\n"
		"function __heaptally_in\n\t__heaptally_is $argv; and not contains -- -- (commandline "
		"-opc)\nend\n"
		"complete -c heaptally -f -n __heaptally_is -a '%s'\n",
		others);
	COMMANDS_EACH(command) {
		SCOPED(array) struct spec_list specs = options_of(command);
		fprintf(out,
			"complete -c heaptally -f -n '__heaptally_is; or __heaptally_is help' -a %s -d '",
			command->name);
		put_quoted(out, command->summary, "\\");
		fputs("'\n", out);
		ARRAY_EACH(spec, &specs)
			put_fish_option(out, command, *spec);
		if (command->stops_at_operand)
			put_fish_program(out, command, &specs);
	}
}
