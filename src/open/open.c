/// Tells a file's format from its first bytes, and calls that format's reader.
#include "open/open.h"

#include "base/file.h"
#include "base/text.h"
#include "open/compressed.h"
#include "open/format.h"
#include "open/suppression_files.h"
#include "profile/store.h"

#include <fcntl.h>
#include <sys/stat.h>

extern const struct input_format heap_text_format, heaptrack_format, malt_format, massif_format, perf_format,
	pprof_format, rtrace_format;
/// pprof's files have no magic, so they come last.
static const struct input_format *const formats[] = {
	&perf_format,   &heaptrack_format, &heap_text_format, &malt_format,
	&massif_format, &rtrace_format,    &pprof_format,     NULL,
};

struct head {
	char bytes[FORMAT_HEAD_BYTES + 1];
	size_t size;
};

/// Leaves the bytes in the pipe.
static ssize_t peek_pipe(int fd, char *bytes)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC) != 0)
		return -1;
	SCOPED(fd) int copy = ends[0];
	SCOPED(fd) int writer = ends[1];
	return tee(fd, writer, FORMAT_HEAD_BYTES, 0) > 0 ? read(copy, bytes, FORMAT_HEAD_BYTES) : -1;
}

static struct head read_head(int fd, bool is_pipe)
{
	struct head head = { 0 };
	ssize_t size = is_pipe ? peek_pipe(fd, head.bytes) : read(fd, head.bytes, FORMAT_HEAD_BYTES);
	head.size = (size_t)GREATER(size, 0);
	return head;
}

static struct head read_decompressed_head(const char *path)
{
	struct head head = { 0 };
	SCOPED(file) FILE *file = NULL;
	SCOPED(error) struct error *err = compressed_open(path, &file);
	head.size = err ? 0 : fread(head.bytes, 1, FORMAT_HEAD_BYTES, file);
	return head;
}

/// NULL for our own files, and for unknown ones.
static const struct input_format *format_of(const struct head *head)
{
	size_t skipped = starts_with(head->bytes, "\xef\xbb\xbf") ? 3 : 0;
	const struct input_format *const *format = formats;
	while (*format && !(*format)->recognises(head->bytes + skipped, head->size - skipped))
		format++;
	return *format;
}

static struct error *read_any(const char *path, unsigned parts, struct profile **out)
{
	struct stat status = { 0 };
	stat(path, &status); // profile_load() tells why a file cannot be read.
	bool is_pipe = S_ISFIFO(status.st_mode);
	// It stays open to the end, or a named pipe would lose its bytes and its writer.
	SCOPED(file) FILE *file = is_pipe || S_ISREG(status.st_mode) ? file_open_input(path) : NULL;
	struct head head = file ? read_head(fileno(file), is_pipe) : (struct head){ 0 };
	if (file && is_pipe && !head.size)
		return error_new("reading %s: nothing came through the pipe", path);
	bool is_compressed = compressed_recognises(head.bytes, head.size);
	if (is_compressed && !is_pipe)
		head = read_decompressed_head(path);
	const struct input_format *format = head.size ? format_of(&head) : NULL;
	if (is_pipe && (format ? !format->reads_pipes : is_compressed))
		return error_new("reading %s: this format cannot come through a pipe; save it to a file",
				 path);
	if (is_compressed && !format)
		return error_new(
			"reading %s: it is compressed, and is damaged or holds no profile of heaptrack's "
			"or pprof's",
			path);
	if (is_compressed && !format->decompresses)
		return error_new("reading %s: it is compressed; decompress it first", path);
	return format ? format->read(path, out) : profile_load(path, parts, out);
}

struct error *analysis_load(const char *path, unsigned parts, const struct stack_options *options,
			    struct analysis **out)
{
	SCOPED(profile) struct profile *profile = NULL;
	TRY(read_any(strcmp(path, "-") == 0 && access(path, F_OK) != 0 ? "/dev/stdin" : path, parts,
		     &profile));
	if (options)
		TRY(suppression_files_load(&options->suppressions, profile));
	*out = analysis_new(TAKE(profile), options);
	return NULL;
}
