/// Tells a file's format from its first bytes, and calls that format's reader.
#include "open/open.h"

#include "open/format.h"
#include "open/suppression_files.h"
#include "profile/store.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

extern const struct input_format malt_format, massif_format, rtrace_format;
static const struct input_format *const formats[] = { &malt_format, &massif_format, &rtrace_format, NULL };

/// NULL for our own files, for unknown ones, and for all but regular files that can be read.
static const struct input_format *format_of(const char *path)
{
	struct stat status;
	if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
		return NULL; // Looking into a pipe would take its bytes.
	SCOPED(fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
	char head[FORMAT_HEAD_BYTES + 1] = "";
	ssize_t size = fd < 0 ? -1 : read(fd, head, FORMAT_HEAD_BYTES);
	if (size <= 0)
		return NULL;
	size_t skipped = strncmp(head, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
	const struct input_format *const *format = formats;
	while (*format && !(*format)->recognises(head + skipped, (size_t)size - skipped))
		format++;
	return *format;
}

struct error *analysis_load(const char *path, unsigned parts, const struct stack_options *options,
			    struct analysis **out)
{
	SCOPED(profile) struct profile *profile = NULL;
	const struct input_format *format = format_of(path);
	TRY(format ? format->read(path, &profile) : profile_load(path, parts, &profile));
	if (options)
		TRY(suppression_files_load(&options->suppressions, profile));
	*out = analysis_new(TAKE(profile), options);
	return NULL;
}
