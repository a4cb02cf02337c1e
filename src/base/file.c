/// Reads whole files, and replaces files atomically.
#include "base/file.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/signals.h"
#include "base/temporary.h"
#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>

struct replacement {
	char *path;
	char *draft_path; ///< NULL when writing directly, and after the commit.
	int fd;
};

struct error *file_read(const char *path, size_t max_bytes, char **text, size_t *size)
{
	SCOPED(fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return error_from_errno(errno, "cannot open %s", path);

	// Pipes, devices and the files of /proc tell no size.
	struct stat status;
	size_t told_bytes = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? (size_t)status.st_size : 0;
	SCOPED(array) struct buffer contents = { 0 };
	for (ssize_t got = -1; got;) {
		if (GREATER(told_bytes, contents.count) > max_bytes)
			return error_new("%s is larger than the limit of %zu bytes", path, max_bytes);
		array_reserve(&contents, GREATER(told_bytes, contents.count) + 16384);
		got = read(fd, contents.items + contents.count, contents.capacity - contents.count - 1);
		if (got < 0 && errno != EINTR)
			return error_from_errno(errno, "cannot read %s", path);
		contents.count += got > 0 ? (size_t)got : 0;
	}
	contents.items[contents.count] = '\0';
	if (size)
		*size = contents.count;
	*text = (char *)TAKE(contents.items);
	return NULL;
}

FILE *file_open_input(const char *path)
{
	SCOPED(fd) int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0 || TEMP_FAILURE_RETRY(poll(&(struct pollfd){ fd, POLLIN }, 1, -1)) < 0 ||
	    fcntl(fd, F_SETFL, 0) < 0)
		return NULL;
	FILE *file = fdopen(fd, "r");
	if (file)
		take_fd(&fd);
	return file;
}

bool file_peek(char *text, size_t capacity, const char *path_format, ...)
{
	va_list arguments;
	va_start(arguments, path_format);
	SCOPED(memory) char *path = string_vformat(path_format, arguments);
	va_end(arguments);

	SCOPED(fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t got = fd < 0 ? 0 : TEMP_FAILURE_RETRY(read(fd, text, capacity - 1));
	text[got > 0 ? got : 0] = '\0';
	return got > 0;
}

struct error *file_write_all(int fd, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t wrote = TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, size - done));
		if (wrote < 0)
			return error_from_errno(errno, "cannot write");
		done += (size_t)wrote;
	}
	return NULL;
}

static char *temporary_name(const char *path)
{
	uint64_t noise;
	if (getrandom(&noise, sizeof noise, GRND_NONBLOCK) != sizeof noise)
		noise = clock_now_ns();
	const char *slash = strrchr(path, '/');
	size_t folder_length = slash ? (size_t)(slash + 1 - path) : 0;
	size_t kept = folder_length + strnlen(path + folder_length, NAME_MAX - sizeof ".123456789abc.part");
	return string_format("%.*s.%012" PRIx64 ".part", (int)kept, path, noise >> 16);
}

const char *file_name_in_fd_folder(const char *path)
{
	static const char *const folders[] = { "/dev/fd/", "/proc/self/fd/", "/proc/thread-self/fd/" };
	for (size_t i = 0; i < LENGTH(folders); i++)
		if (strncmp(path, folders[i], strlen(folders[i])) == 0)
			return path + strlen(folders[i]);
	return NULL;
}

int file_descriptor_named(const char *path)
{
	static const char *const standard[] = { "/dev/stdin", "/dev/stdout", "/dev/stderr" };

	for (size_t fd = 0; fd < LENGTH(standard); fd++)
		if (strcmp(path, standard[fd]) == 0)
			return (int)fd;
	const char *name = file_name_in_fd_folder(path);
	uint64_t fd = 0;
	SCOPED(error) struct error *err = name ? parse_count(name, &fd) : NULL;
	return !name || err || fd > INT_MAX ? -1 : (int)fd;
}

bool file_is_stream(const char *path)
{
	struct stat file;
	return file_descriptor_named(path) >= 0 || (stat(path, &file) == 0 && !S_ISREG(file.st_mode));
}

static bool is_named_pipe(const char *path)
{
	struct stat file;
	return file_descriptor_named(path) < 0 && stat(path, &file) == 0 && S_ISFIFO(file.st_mode);
}

/// Waits for a reader as open() would, but gives up at a signal even if the caller has blocked it.
static int open_named_pipe(const char *path)
{
	sigset_t ending = SIGNAL_SET(SIGINT, SIGTERM, SIGHUP);
	const struct timespec pause = clock_timespec(20 * NS_PER_MS);
	int fd;
	while ((fd = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC)) < 0 && errno == ENXIO) {
		int number = sigtimedwait(&ending, NULL, &pause);
		if (number > 0) {
			raise(number);
			errno = ENXIO;
			return -1;
		}
	}
	if (fd >= 0)
		fcntl(fd, F_SETFL, 0);
	return fd;
}

static struct error *open_stream(const char *path, int *fd)
{
	int named = file_descriptor_named(path);
	if (named >= 0 && (fcntl(named, F_GETFL) & O_ACCMODE) != O_RDONLY)
		*fd = fcntl(named, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	else
		*fd = is_named_pipe(path) ? open_named_pipe(path)
					  : open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
	if (*fd < 0 && errno == ENXIO && is_named_pipe(path))
		return error_new("cannot write %s: nothing has opened that pipe for reading", path);
	return *fd < 0 ? error_from_errno(errno, "cannot write %s", path) : NULL;
}

static bool is_planted(const char *path, const struct stat *entry)
{
	if (!entry->st_uid || entry->st_uid == geteuid())
		return false;
	SCOPED(memory) char *name = string_format("%.*s.", (int)(basename(path) - path), path);
	struct stat folder;
	return stat(name, &folder) == 0 && folder.st_mode & S_IWOTH && folder.st_uid != entry->st_uid;
}

bool file_is_planted(const char *path)
{
	struct stat entry;
	return lstat(path, &entry) == 0 && is_planted(path, &entry);
}

static struct error *open_with_mode(const char *path, mode_t new_mode, struct replacement **out)
{
	// A file that appears after this check is never followed or opened, only renamed over.
	struct stat old;
	bool exists = lstat(path, &old) == 0;
	if (exists && is_planted(path, &old))
		return error_new(
			"cannot write %s: another user has put it there, in a folder that all can write to",
			path);
	exists = exists && stat(path, &old) == 0;
	bool is_stream = file_descriptor_named(path) >= 0 || (exists && !S_ISREG(old.st_mode));
	if (!exists && !is_stream && (errno != ENOENT || !*path))
		return error_from_errno(errno, "cannot write %s", *path ? path : "a file with an empty name");

	SCOPED(replacement) struct replacement *replacement = NEW(struct replacement);
	// A symbolic link stays, and its target is replaced.
	char *target = exists ? realpath(path, NULL) : NULL;
	replacement->path = target ? target : string_copy(path);
	replacement->fd = -1;

	if (is_stream) {
		TRY(open_stream(path, &replacement->fd));
	} else if (!exists || access(path, W_OK) == 0) {
		SCOPED(memory) char *draft = temporary_name(replacement->path);
		mode_t mode = exists ? old.st_mode & 0777 : new_mode;
		temporary_register(draft);
		replacement->fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
		if (replacement->fd >= 0)
			replacement->draft_path = TAKE(draft);
		temporary_forget(draft);
	}
	if (replacement->fd < 0)
		return error_from_errno(errno, "cannot write %s", path);
	if (exists && replacement->draft_path)
		fchmod(replacement->fd,
		       old.st_mode & 0777); // Restores the permission bits that the umask cleared.
	*out = TAKE(replacement);
	return NULL;
}

struct error *replacement_open(const char *path, struct replacement **out)
{
	return open_with_mode(path, 0666, out);
}

struct error *replacement_open_private(const char *path, struct replacement **out)
{
	return open_with_mode(path, 0600, out);
}

int replacement_fd(const struct replacement *replacement)
{
	return replacement->fd;
}

struct error *replacement_commit(struct replacement *replacement, bool durable)
{
	if (!replacement->draft_path)
		return NULL;
	if ((durable && fsync(replacement->fd) < 0 && errno != EINVAL) ||
	    close(take_fd(&replacement->fd)) < 0 || rename(replacement->draft_path, replacement->path) < 0)
		return error_from_errno(errno, "cannot write %s", replacement->path);
	temporary_forget(replacement->draft_path);
	free(TAKE(replacement->draft_path));
	return NULL;
}

void replacement_free(struct replacement *replacement)
{
	if (!replacement)
		return;
	drop_fd(&replacement->fd);
	if (replacement->draft_path)
		unlink(replacement->draft_path);
	temporary_forget(replacement->draft_path);
	free(replacement->draft_path);
	free(replacement->path);
	free(replacement);
}

struct error *file_check_writable(const char *path)
{
	// Opening and closing a pipe would tell its reader that all has been written.
	if (is_named_pipe(path) && !file_is_planted(path))
		return access(path, W_OK) == 0 ? NULL : error_from_errno(errno, "cannot write %s", path);
	SCOPED(replacement) struct replacement *trial = NULL;
	return replacement_open(path, &trial);
}

struct error *held_stream_open(const char *path, struct held_stream *out)
{
	if (!path || !(is_named_pipe(path) || file_descriptor_named(path) >= 0))
		return NULL;
	SCOPED(replacement) struct replacement *stream = NULL;
	TRY(replacement_open(path, &stream));
	out->fd = take_fd(&stream->fd);
	snprintf(out->path, sizeof out->path, "/dev/fd/%d", out->fd);
	return NULL;
}

struct error *file_replace(const char *path, stream_writer *write, const void *context)
{
	SCOPED(replacement) struct replacement *replacement = NULL;
	TRY(replacement_open(path, &replacement));
	SCOPED(fd) int fd = fcntl(replacement_fd(replacement), F_DUPFD_CLOEXEC, 0);
	SCOPED(file) FILE *out = fd < 0 ? NULL : fdopen(fd, "w");
	if (!out)
		return error_from_errno(errno, "cannot write %s", path);
	take_fd(&fd);
	TRY(write(out, context));
	if (fflush(out) != 0 || ferror(out))
		return error_from_errno(errno ? errno : EIO, "cannot write %s", path);
	return replacement_commit(replacement, false);
}
