/// The framing of a log file: a `file_header`, then chunks as in a profile.
#pragma once

#include "base/array.h"
#include "profile/chunk.h"

#define LOG_MAGIC "\x89TALOG\r\n"
#define LOG_ROWS_CHUNK "rows"
#define LOG_EVENTS_CHUNK "events"
/// Empty. The log reached its size limit here, so only rows follow.
#define LOG_FULL_CHUNK "full"

enum {
	LOG_VERSION = 1
};

/// Appends `plain`, compressed and behind its header, to `out`.
void log_frame_pack(const char *name, const struct buffer *plain, struct buffer *out);
/// Replaces the contents of `plain`. False if the chunk is damaged.
bool log_frame_unpack(const struct chunk_header *header, const void *packed, struct buffer *plain);
