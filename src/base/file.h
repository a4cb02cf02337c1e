/// Reads whole files, and writes files atomically through a temporary file and a rename.
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>

/// Reads all of a file, one of /proc too, and adds a NUL. The caller frees `*text`; `size` may be NULL.
MUST_USE struct error *file_read(const char *path, size_t max_bytes, char **text, size_t *size);

/// Reads the start of a small file into `text` and terminates it. False if nothing could be read.
PRINTF(3) bool file_peek(char *text, size_t capacity, const char *path_format, ...);

/// Writes everything, through interruptions and short writes.
MUST_USE struct error *file_write_all(int fd, const void *bytes, size_t size);

/// Whether `path` belongs to another user and lies in a world-writable folder, as in a symlink attack.
bool file_is_planted(const char *path);

/// The number that /dev/stdout, /dev/fd/3 and the like stand for, or -1 for any other path.
int file_descriptor_named(const char *path);
/// What follows /dev/fd/, or another name of that folder, in `path`. NULL for any other path.
const char *file_name_in_fd_folder(const char *path);
/// Like fopen() for reading. For a named pipe it waits for bytes and not for a writer, so it also opens one
/// that its writer has filled and left.
FILE *file_open_input(const char *path);
/// Whether `path` is a device, a pipe or a descriptor, which is written to as it is and cannot be read back.
bool file_is_stream(const char *path);
/// Whether replacement_open() would succeed. Changes nothing, and never waits.
MUST_USE struct error *file_check_writable(const char *path);

/// A pipe or descriptor that is opened early and written later, when the standard descriptors may be gone.
struct held_stream {
	int fd; ///< Start it at -1, which it stays for a path that needs no holding.
	char path[24]; ///< The name to write it by.
};

/// `path` may be NULL. Waits for the reader of a named pipe, or for SIGINT, SIGTERM or SIGHUP.
MUST_USE struct error *held_stream_open(const char *path, struct held_stream *out);

static inline void drop_held_stream(struct held_stream *stream)
{
	drop_fd(&stream->fd);
}

/// A file that takes the place of `path` only once it is whole. Devices, pipes and descriptors
/// such as /dev/stdout are written directly. A path that was planted is refused.
struct replacement;

MUST_USE struct error *replacement_open(const char *path, struct replacement **out);
/// The same, but a new file is for its owner alone.
MUST_USE struct error *replacement_open_private(const char *path, struct replacement **out);
int replacement_fd(const struct replacement *replacement);
/// With `durable`, the contents reach the disk before the name does.
MUST_USE struct error *replacement_commit(struct replacement *replacement, bool durable);
/// Without a commit, leaves the old file as it was.
void replacement_free(struct replacement *replacement);
DEFINE_DROP(replacement)

typedef struct error *stream_writer(FILE *out, const void *context);
/// Replaces `path` with what `write` puts in a stream, if all of that succeeds.
MUST_USE struct error *file_replace(const char *path, stream_writer *write, const void *context);
