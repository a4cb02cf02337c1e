/// Error messages, option errors and output files for all commands of sp-rtrace.
#include "compat/rtrace/tool.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/terminal.h"

#include <errno.h>
#include <getopt.h>
#include <string.h>
#include <sys/stat.h>

int tool_finish(struct error *error)
{
	SCOPED(error) struct error *err = error ? error : stream_check(stdout, "the output");
	if (!err)
		return 0;
	SCOPED(memory) char *text = string_copy(error_text(err));
	make_printable(text);
	fprintf(stderr, "ERROR: %s\n", text);
	return TOOL_FAILED;
}

struct error *tool_help(const char *text)
{
	fputs(text, stdout);
	return stream_check(stdout, "the output");
}

bool tool_wants_help(char *const *argv)
{
	return argv[1] && (strcmp(argv[1], "-h") == 0 || strcmp(argv[1], "--help") == 0);
}

struct error *tool_bad_option(int letter, char *const *argv)
{
	const char *word = argv[optind - 1];
	if (letter == ':')
		return error_new("%s needs a value; see --help", word);
	if (optopt > 0 && optopt < 128 && strncmp(word, "--", 2) != 0)
		return error_new("there is no option -%c; see --help", optopt);
	return error_new("there is no option %s; see --help", word);
}

void tool_warn_idle(int letter, const char *reason)
{
	tool_warn("-%c does nothing here: %s", letter, reason);
}

struct error *tool_number(const char *what, const char *text, int base, uint64_t *out)
{
	char *end = NULL;
	errno = 0;
	uint64_t number = strtoull(text, &end, base);
	if (end == text || errno || strchr(text, '-') || end[strspn(end, " \t\r\n")])
		return error_new("%s: '%s' is not a %snumber", what, text, base == 16 ? "hexadecimal " : "");
	*out = number;
	return NULL;
}

char *tool_find_library(const char *name)
{
	static const char *const from_command[] = { "../compat/lib", "../lib/heaptally/compat/lib" };
	SCOPED(memory) char *command = realpath("/proc/self/exe", NULL);
	for (size_t i = 0; command && i < LENGTH(from_command); i++) {
		SCOPED(memory)
		char *path = string_format("%.*s%s/%s", (int)(basename(command) - command), command,
					   from_command[i], name);
		if (access(path, R_OK) == 0)
			return TAKE(path);
	}
	return NULL;
}

struct error *output_open(const char *path, const char *input_path, FILE **out)
{
	struct stat input, output;
	if (!path_is_standard(path) && stat(path, &output) == 0 && S_ISREG(output.st_mode) &&
	    (path_is_standard(input_path) ? fstat(STDIN_FILENO, &input) : stat(input_path, &input)) == 0 &&
	    input.st_dev == output.st_dev && input.st_ino == output.st_ino)
		return error_new("%s is the input itself; write to another file", path);
	if (!path_is_standard(path) && file_is_planted(path))
		return error_new("cannot write %s: another user has put it there", path);
	*out = path_is_standard(path) ? fdopen(dup(STDOUT_FILENO), "w") : fopen(path, "we");
	return *out ? NULL : error_from_errno(errno, "cannot write %s", path ? path : "the output");
}

struct error *output_create(const char *folder, long pid, const char *suffix, char **path, FILE **out)
{
	const char *slash = *folder && strchr(folder, '\0')[-1] == '/' ? "" : "/";
	for (unsigned number = 0;; number++) {
		SCOPED(memory)
		char *name = string_format("%s%s%ld-%u.%s", folder, slash, pid, number, suffix);
		if ((*out = fopen(name, "wxe"))) {
			*path = TAKE(name);
			return NULL;
		}
		if (errno != EEXIST)
			return error_from_errno(errno, "cannot create %s", name);
	}
}

struct error *folder_check(const char *what, const char *path)
{
	struct stat status;
	int problem = stat(path, &status) < 0 ? errno : S_ISDIR(status.st_mode) ? 0 : ENOTDIR;
	return problem ? error_from_errno(problem, "%s %s", what, path) : NULL;
}
