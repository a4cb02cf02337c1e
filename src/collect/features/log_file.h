/// The file of an event log. A thread of its own compresses and appends; one other thread calls these.
#pragma once

#include "base/array.h"
#include "base/error.h"

struct log_file;

/// With a `limit_bytes` other than 0, events that would take the file beyond it are left out.
MUST_USE struct error *log_file_open(const char *path, uint64_t limit_bytes, struct log_file **out);
/// Takes over the contents of `plain`. Waits only if the disk is far behind, since nothing may be dropped.
void log_file_append(struct log_file *file, const char *chunk_name, struct buffer *plain);
/// Appends a block of events after the rows that they need. Takes over both.
void log_file_append_events(struct log_file *file, struct buffer *rows, struct buffer *events);
/// Whether it takes no more events, because it is full or a write has failed.
bool log_file_is_spent(const struct log_file *file);
/// Waits for all that was appended, and says why the file is spent, if it is. The file owns the text.
/// A file that has been deleted is written again.
const char *log_file_settle(struct log_file *file);
void log_file_free(struct log_file *file);
DEFINE_DROP(log_file)
