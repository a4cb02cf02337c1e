/// Opens the files that reading an sp-rtrace trace needs, and prints its warnings.
#include "open/rtrace/input.h"

#include "base/memory.h"
#include "base/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

static bool is_quiet;

void tool_be_quiet(void)
{
	is_quiet = true;
}

void tool_warn(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	if (!is_quiet)
		terminal_say_as("WARNING", format, arguments);
	va_end(arguments);
}

const char *scratch_folder(void)
{
	const char *folder = getenv("TMPDIR");
	if (folder && *folder)
		return folder;
	return access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
}

struct error *scratch_open(FILE **out)
{
	SCOPED(memory) char *path = string_format("%s/rtrace-XXXXXX", scratch_folder());
	int fd = mkostemp(path, O_CLOEXEC);
	if (fd < 0 || unlink(path) < 0 || !(*out = fdopen(fd, "w+")))
		return error_from_errno(errno, "cannot make a file in %s, which TMPDIR chooses",
					scratch_folder());
	return NULL;
}

struct error *stream_check(FILE *file, const char *name)
{
	if (fflush(file) != 0 || ferror(file))
		return error_from_errno(errno ? errno : EIO, "cannot write %s", name);
	return NULL;
}

bool path_is_standard(const char *path)
{
	return !path || strcmp(path, "-") == 0;
}

struct error *input_open(const char *path, FILE **out)
{
	SCOPED(file) FILE *file = path_is_standard(path) ? fdopen(dup(STDIN_FILENO), "r") : fopen(path, "re");
	const char *name = path_is_standard(path) ? "standard input" : path;
	struct stat status;
	if (!file || fstat(fileno(file), &status) < 0)
		return error_from_errno(errno, "cannot open %s", name);
	if (S_ISREG(status.st_mode) && ftello(file) == 0) {
		*out = TAKE(file);
		return NULL;
	}
	SCOPED(file) FILE *copy = NULL;
	TRY(scratch_open(&copy));
	char bytes[1 << 16];
	for (size_t size; !ferror(copy) && (size = fread(bytes, 1, sizeof bytes, file));)
		fwrite(bytes, 1, size, copy);
	if (ferror(file))
		return error_from_errno(errno, "cannot read %s", name);
	TRY(stream_check(copy, scratch_folder()));
	rewind(copy);
	*out = TAKE(copy);
	return NULL;
}
