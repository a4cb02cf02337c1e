#include "manuals.h"

#include <string.h>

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

static void put_choices(FILE *out, const struct option_spec *spec)
{
	for (const char *const *choice = spec->choices; *choice; choice++)
		fprintf(out, "%s%s", choice == spec->choices ? "" : " ", *choice);
}

static bool needs_value(const struct option_spec *spec)
{
	return option_value_name(spec) && !spec->implied;
}

void write_bash_completion(FILE *out)
{
	fputs("_heaptally() {\n"
	      "\tlocal word=${COMP_WORDS[COMP_CWORD]} words i\n"
	      "\tfor ((i = 2; i < COMP_CWORD; i++)); do\n"
	      "\t\tif [[ ${COMP_WORDS[i]} == -- ]]; then\n"
	      "\t\t\t((i + 1 < COMP_CWORD)) || mapfile -t COMPREPLY < <(compgen -c -- \"$word\")\n"
	      "\t\t\treturn\n\t\tfi\n\tdone\n"
	      "\tcase $COMP_CWORD:${COMP_WORDS[1]}:${COMP_WORDS[COMP_CWORD - 1]}:$word in\n"
	      "\t1:* | 2:help:*) words='",
	      out);
	COMMANDS_EACH(command)
		fprintf(out, "%s ", command->name);
	fputs("' ;;\n", out);
	COMMANDS_EACH(command) {
		OPTIONS_EACH(place, command) {
			if (!place.spec->choices)
				continue;
			fprintf(out, "\t*:%s:--%s:*) words='", command->name, place.spec->name);
			put_choices(out, place.spec);
			fputs("' ;;\n", out);
		}
		fprintf(out, "\t*:%s:*:-*) words='--help%s", command->name,
			command->configurable ? " --config" : "");
		OPTIONS_EACH(place, command)
			fprintf(out, " --%s", place.spec->name);
		fputs("' ;;\n", out);
	}
	fputs("\tesac\n\tmapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n}\n"
	      "complete -o default -F _heaptally heaptally\n",
	      out);
}

static void put_zsh_option(FILE *out, const struct option_spec *spec, bool by_letter)
{
	const char *repeats = spec->kind == OPTION_LIST ? "*" : "";
	if (by_letter)
		fprintf(out, " \\\n\t\t'%s-%c%s[", repeats, spec->letter, needs_value(spec) ? "+" : "");
	else
		fprintf(out, " \\\n\t\t'%s--%s%s[", repeats, spec->name, needs_value(spec) ? "=" : "");
	put_quoted(out, spec->help, "[]\\");
	fputc(']', out);
	if (needs_value(spec) && spec->choices) {
		fputs(":value:(", out);
		put_choices(out, spec);
		fputc(')', out);
	} else if (needs_value(spec)) {
		fputs(":value:_files", out);
	}
	fputc('\'', out);
}

void write_zsh_completion(FILE *out)
{
	fputs("#compdef heaptally\nlocal -a choices=(\n", out);
	COMMANDS_EACH(command) {
		fprintf(out, "\t'%s:", command->name);
		put_quoted(out, command->summary, "");
		fputs("'\n", out);
	}
	fputs(")\nif ((CURRENT == 2)) || [[ $words[2] == help ]]; then\n\t_describe command "
	      "choices\n\treturn\nfi\n"
	      "shift words\n((CURRENT--))\ncase $words[1] in\n",
	      out);
	COMMANDS_EACH(command) {
		fprintf(out, "%s)\n\t_arguments -S", command->name);
		OPTIONS_EACH(place, command) {
			put_zsh_option(out, place.spec, false);
			if (place.spec->letter)
				put_zsh_option(out, place.spec, true);
		}
		fprintf(out, " \\\n\t\t'%s' ;;\n",
			command->stops_at_operand ? "*::command:_normal" : "*:file:_files");
	}
	fputs("esac\n", out);
}

void write_fish_completion(FILE *out)
{
	COMMANDS_EACH(command) {
		fprintf(out, "complete -c heaptally -f -n __fish_use_subcommand -a %s -d '", command->name);
		put_quoted(out, command->summary, "\\");
		fputs("'\n", out);
		OPTIONS_EACH(place, command) {
			const struct option_spec *spec = place.spec;
			fprintf(out, "complete -c heaptally -n '__fish_seen_subcommand_from %s' -l %s",
				command->name, spec->name);
			if (spec->letter)
				fprintf(out, " -s %c", spec->letter);
			if (needs_value(spec) && spec->choices) {
				fputs(" -x -a '", out);
				put_choices(out, spec);
				fputc('\'', out);
			} else if (needs_value(spec)) {
				fputs(" -r", out);
			}
			fputs(" -d '", out);
			put_quoted(out, spec->help, "\\");
			fputs("'\n", out);
		}
	}
}
