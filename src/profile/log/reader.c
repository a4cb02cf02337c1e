/// Reads an event log as a stream.
#include "profile/log/reader.h"

#include "base/memory.h"
#include "profile/log/codec.h"
#include "profile/log/frame.h"
#include "profile/log/rows.h"
#include "profile/validate.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#define DAMAGED "it is damaged"

struct thread_state {
	uint64_t resized_id;
	uint32_t context;
};

struct log_reader {
	int fd;
	uint64_t offset, end; ///< Of the next chunk, and of the last whose rows are known.
	struct profile *tables;
	struct thread_state *threads;
	struct log_codec *codec;
	struct buffer packed, plain;
	const char *truncation;
};

static bool read_at(const struct log_reader *log, void *bytes, size_t size, uint64_t offset)
{
	return TEMP_FAILURE_RETRY(pread(log->fd, bytes, size, (off_t)offset)) == (ssize_t)size;
}

/// Moves past the next chunk. False if there is no whole one.
static bool skip_chunk(struct log_reader *log, struct chunk_header *header)
{
	if (log->offset + sizeof *header > log->end || !read_at(log, header, sizeof *header, log->offset) ||
	    log->offset + sizeof *header + header->packed_bytes > log->end)
		return false;
	log->offset += sizeof *header + header->packed_bytes;
	return true;
}

/// Loads the chunk that has just been passed.
static bool load_chunk(struct log_reader *log, const struct chunk_header *header)
{
	if (header->packed_bytes > 2 * CHUNK_MAX_BYTES)
		return false;
	array_reserve(&log->packed, (size_t)header->packed_bytes + 1);
	return read_at(log, log->packed.items, header->packed_bytes, log->offset - header->packed_bytes) &&
	       log_frame_unpack(header, log->packed.items, &log->plain);
}

static bool chunk_is(const struct chunk_header *header, const char *name)
{
	return strncmp(header->name, name, sizeof header->name) == 0;
}

static bool read_table_chunk(struct log_reader *log, const struct chunk_header *header)
{
	if (chunk_is(header, LOG_EVENTS_CHUNK))
		return true;
	if (!load_chunk(log, header))
		return false;
	if (chunk_is(header, LOG_FULL_CHUNK))
		log->truncation = "it reached its size limit";
	return !chunk_is(header, LOG_ROWS_CHUNK) ||
	       log_rows_read(log->tables, log->plain.items, log->plain.count);
}

static void read_tables(struct log_reader *log)
{
	struct chunk_header header;
	bool has_end = false;
	for (uint64_t start = log->offset; !has_end && skip_chunk(log, &header); start = log->offset) {
		if (!read_table_chunk(log, &header)) {
			log->truncation = DAMAGED;
			log->offset = start;
			break;
		}
		has_end = chunk_is(&header, END_CHUNK);
	}
	log->end = log->offset;
	if (!log->truncation && !has_end)
		log->truncation = "it was cut off, or is still being written";
	else if (!log->truncation && !log->tables->run.complete)
		log->truncation = "the recording was not complete; its profile says why";
	profile_validate(log->tables);
}

static struct error *check_header(struct log_reader *log, const char *path)
{
	struct stat file;
	if (fstat(log->fd, &file) < 0 || !S_ISREG(file.st_mode))
		return error_new("%s is not a regular file; a log is read twice, so save it first", path);
	struct file_header header = { 0 };
	bool has_header = read_at(log, &header, sizeof header, 0);
	if (has_header && memcmp(header.magic, PROFILE_MAGIC, sizeof header.magic) == 0)
		return error_new("%s is a profile, not a log; `run --log` writes one beside it", path);
	if (!has_header || memcmp(header.magic, LOG_MAGIC, sizeof header.magic) != 0)
		return error_new("%s is not a log of heaptally", path);
	if (header.version != LOG_VERSION)
		return error_new("%s is a log of version %u, and this heaptally reads version %d", path,
				 header.version, LOG_VERSION);
	log->offset = sizeof header;
	log->end = (uint64_t)file.st_size;
	return NULL;
}

struct error *log_reader_open(const char *path, struct log_reader **out)
{
	SCOPED(log_reader) struct log_reader *log = NEW(struct log_reader);
	log->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (log->fd < 0)
		return error_from_errno(errno, "cannot open %s", path);
	TRY(check_header(log, path));
	log->tables = NEW(struct profile);
	profile_add_blanks(log->tables);
	read_tables(log);
	log_reader_rewind(log);
	*out = TAKE(log);
	return NULL;
}

void log_reader_free(struct log_reader *log)
{
	if (!log)
		return;
	drop_fd(&log->fd);
	profile_free(log->tables);
	log_codec_free(log->codec);
	array_free(&log->packed);
	array_free(&log->plain);
	free(log->threads);
	free(log);
}

struct profile *log_reader_tables(const struct log_reader *log)
{
	return log->tables;
}

void log_reader_rewind(struct log_reader *log)
{
	log_codec_free(log->codec);
	free(log->threads);
	log->codec = log_codec_new();
	log->threads = NEW_ARRAY(struct thread_state, log->tables->threads.count);
	log->offset = sizeof(struct file_header);
}

const char *log_reader_truncation(const struct log_reader *log)
{
	return log->truncation;
}

/// Fills in what follows from the tables and from earlier events. False if it refers to a missing row.
static bool complete_event(struct log_reader *log, struct log_event *event)
{
	const struct profile *tables = log->tables;
	if (event->thread >= tables->threads.count || event->process >= tables->processes.count ||
	    event->site >= tables->sites.count || event->node >= tables->nodes.count ||
	    event->context >= tables->contexts.count || event->resource >= tables->resources.count)
		return false;
	if (!event->thread)
		return true;

	struct thread_state *thread = &log->threads[event->thread];
	event->process = tables->threads.items[event->thread].process;
	if (event->kind == LOG_CONTEXT)
		thread->context = event->context;
	event->context = thread->context;
	if (event->kind == LOG_ALLOCATE) {
		const struct site *site = &tables->sites.items[event->site];
		event->node = site->node;
		event->context = site->context;
		event->resource = site->resource;
		event->old_id = event->is_resize ? thread->resized_id : 0;
	} else if (event->is_resize) {
		thread->resized_id = event->id;
	}
	return true;
}

bool log_reader_next(struct log_reader *log, struct log_event *event)
{
	bool is_damaged = false;
	while (!is_damaged && !log_codec_get(log->codec, event, &is_damaged)) {
		struct chunk_header header;
		if (!is_damaged && !skip_chunk(log, &header))
			return false;
		if (!is_damaged && chunk_is(&header, LOG_EVENTS_CHUNK))
			is_damaged = !load_chunk(log, &header) ||
				     !log_codec_open(log->codec, log->plain.items, log->plain.count);
	}
	if (!is_damaged && complete_event(log, event))
		return true;
	log->truncation = DAMAGED;
	log_reader_rewind(log);
	log->offset = log->end;
	return false;
}
