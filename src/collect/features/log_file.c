/// Compresses an event log and appends it to its file, on a thread of its own.
#include "collect/features/log_file.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/units.h"
#include "base/worker.h"
#include "profile/log/frame.h"

#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

enum {
	MAX_WAITING_JOBS = 16
};

struct log_file {
	int fd;
	uint64_t limit_bytes, written_bytes;
	struct worker *worker;
	sem_t room;
	bool has_failed;
	char *_Atomic trouble; ///< Set once, by the worker.
	char *path; ///< NULL for a pipe, a device or a descriptor.
};

struct append {
	struct log_file *file;
	const char *name;
	struct buffer plain, events;
	bool has_events;
};

static void write_bytes(struct log_file *file, const struct buffer *bytes)
{
	SCOPED(error)
	struct error *err = file->has_failed ? NULL : file_write_all(file->fd, bytes->items, bytes->count);
	file->written_bytes += bytes->count;
	file->has_failed |= err != NULL;
	if (err && !file->trouble)
		file->trouble = string_copy(error_text(err));
}

static void write_job(void *argument)
{
	SCOPED(memory) struct append *job = argument;
	struct log_file *file = job->file;
	SCOPED(array) struct buffer packed = { 0 };
	// Rows are never left out: later ones build on them.
	if (job->plain.count || !job->has_events)
		log_frame_pack(job->name, &job->plain, &packed);
	size_t row_bytes = packed.count;
	if (job->has_events && !file->trouble) {
		log_frame_pack(LOG_EVENTS_CHUNK, &job->events, &packed);
		if (file->limit_bytes && file->written_bytes + packed.count > file->limit_bytes) {
			packed.count = row_bytes;
			log_frame_pack(LOG_FULL_CHUNK, &(struct buffer){ 0 }, &packed);
			file->trouble = string_format("it reached its limit of %s",
						      format_size(file->limit_bytes).text);
		}
	}
	write_bytes(file, &packed);
	array_free(&job->plain);
	array_free(&job->events);
	sem_post(&file->room);
}

static void post(struct log_file *file, struct append job)
{
	TEMP_FAILURE_RETRY(sem_wait(&file->room));
	worker_post(file->worker, write_job, memory_copy(&job, sizeof job));
}

struct error *log_file_open(const char *path, uint64_t limit_bytes, struct log_file **out)
{
	SCOPED(replacement) struct replacement *replacement = NULL;
	TRY(error_wrap(replacement_open_private(path, &replacement), "cannot write the log"));
	SCOPED(fd) int fd = fcntl(replacement_fd(replacement), F_DUPFD_CLOEXEC, 0);
	if (fd < 0)
		return error_from_errno(errno, "cannot write the log %s", path);
	struct file_header header = { LOG_MAGIC, LOG_VERSION };
	TRY(error_wrap(file_write_all(fd, &header, sizeof header), "writing the log %s", path));
	TRY(replacement_commit(replacement, false));
	struct log_file *file = *out = NEW(struct log_file);
	*file = (struct log_file){ take_fd(&fd), limit_bytes, sizeof header, worker_new(false) };
	file->path = file_is_stream(path) ? NULL : string_copy(path);
	sem_init(&file->room, false, MAX_WAITING_JOBS);
	return NULL;
}

void log_file_append(struct log_file *file, const char *chunk_name, struct buffer *plain)
{
	post(file, (struct append){ file, chunk_name, *plain });
	*plain = (struct buffer){ 0 };
}

void log_file_append_events(struct log_file *file, struct buffer *rows, struct buffer *events)
{
	post(file, (struct append){ file, LOG_ROWS_CHUNK, *rows, *events, true });
	*rows = *events = (struct buffer){ 0 };
}

bool log_file_is_spent(const struct log_file *file)
{
	return file->trouble;
}

/// The program may have cleaned its folder. The contents are still there, so they are written again.
static struct error *restore_if_deleted(struct log_file *file)
{
	struct stat status;
	if (!file->path || fstat(file->fd, &status) != 0 || status.st_nlink)
		return NULL;
	if (access(file->path, F_OK) == 0)
		return error_new("another file has taken the place of %s", file->path);
	SCOPED(replacement) struct replacement *replacement = NULL;
	TRY(error_wrap(replacement_open_private(file->path, &replacement), "it was deleted"));
	SCOPED(memory) char *link = string_format("/proc/self/fd/%d", file->fd);
	SCOPED(fd) int from = open(link, O_RDONLY | O_CLOEXEC);
	SCOPED(fd) int to = fcntl(replacement_fd(replacement), F_DUPFD_CLOEXEC, 0);
	for (ssize_t copied; (copied = TEMP_FAILURE_RETRY(sendfile(to, from, NULL, GIB)));)
		if (copied < 0)
			return error_from_errno(errno, "it was deleted: cannot write %s", file->path);
	TRY(replacement_commit(replacement, false));
	close(file->fd);
	file->fd = take_fd(&to);
	return NULL;
}

const char *log_file_settle(struct log_file *file)
{
	worker_wait(file->worker);
	SCOPED(error) struct error *err = restore_if_deleted(file);
	if (err && !file->trouble)
		file->trouble = string_copy(error_text(err));
	return file->trouble;
}

void log_file_free(struct log_file *file)
{
	if (!file)
		return;
	worker_free(file->worker);
	sem_destroy(&file->room);
	close(file->fd);
	free(file->trouble);
	free(file->path);
	free(file);
}
