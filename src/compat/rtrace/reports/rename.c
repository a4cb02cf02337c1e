/// `rtrace-rename`: puts programs' names in the names of traces.
#include "base/memory.h"
#include "base/terminal.h"
#include "compat/rtrace/commands.h"
#include "compat/rtrace/tool.h"
#include "open/lines.h"
#include "open/rtrace/source.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>

static const char help[] =
	"Usage: rtrace-rename [--force] PID NAME [PID NAME...]\n"
	"       rtrace-rename [--force] --binary\n\n"
	"Renames this folder's traces: NAME takes the place of PID, or with --binary each text trace\n"
	"gets its program's name in front. Only --force replaces a file.\n";

/// NULL unless the file is a text trace called PID-N.rtrace.txt.
static char *name_with_program(const char *name)
{
	if (fnmatch("+([0-9])-+([0-9]).rtrace.txt", name, FNM_EXTMATCH) != 0)
		return NULL;
	SCOPED(file) FILE *file = fopen(name, "re");
	SCOPED(array) struct buffer room = { 0 };
	SCOPED(trace) struct trace trace = { 0 };
	char *line = file ? line_read(file, &room) : NULL;
	if (line)
		text_parse_header(line, &trace);
	const char *program = trace.header[KEY_PROCESS];
	char *renamed = program ? string_format("%s-%s", basename(program), name) : NULL;
	if (renamed)
		make_printable(renamed);
	return renamed;
}

static char *name_from_pairs(const char *name, char *const *pairs)
{
	for (; *pairs; pairs += 2) {
		size_t length = strlen(pairs[0]);
		if (strncmp(name, pairs[0], length) == 0 &&
		    fnmatch("?(-*).rtrace*", name + length, FNM_EXTMATCH) == 0)
			return string_format("%s%s", pairs[1], name + length);
	}
	return NULL;
}

static struct error *rename_traces(char **argv)
{
	if (tool_wants_help(argv))
		return tool_help(help);
	bool forces = false, by_program = false;
	for (argv++; *argv && (strcmp(*argv, "--force") == 0 || strcmp(*argv, "--binary") == 0); argv++)
		*(strcmp(*argv, "--force") == 0 ? &forces : &by_program) = true;
	size_t word_count = 0, renamed_count = 0;
	while (argv[word_count])
		word_count++;
	if (by_program ? word_count : !word_count || word_count % 2)
		return error_new("give pairs of a PID and a NAME, or --binary");

	SCOPED(memory) struct dirent **entries = NULL;
	int count = scandir(".", &entries, NULL, alphasort);
	if (count < 0)
		return error_from_errno(errno, "cannot read this folder");
	struct error *err = NULL;
	for (int i = 0; i < count; i++) {
		SCOPED(memory) struct dirent *entry = entries[i];
		SCOPED(memory)
		char *name =
			by_program ? name_with_program(entry->d_name) : name_from_pairs(entry->d_name, argv);
		if (!name || err)
			continue;
		if (!forces && access(name, F_OK) == 0)
			tool_warn("%s exists, so %s stays; --force replaces it", name, entry->d_name);
		else if (rename(entry->d_name, name) < 0)
			err = error_from_errno(errno, "cannot rename %s to %s", entry->d_name, name);
		else
			renamed_count++;
	}
	printf("Renamed %zu files.\n", renamed_count);
	return err;
}

int rtrace_rename_main(__attribute__((unused)) int argc, char **argv)
{
	return tool_finish(rename_traces(argv));
}
