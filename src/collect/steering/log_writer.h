/// Writes the event log, under numbers of its own that no merging of sites or threads changes.
/// The draining thread calls these, in the events' one order.
#pragma once

#include "base/error.h"
#include "profile/log/event.h"

struct collector;
struct image;
struct profile;
struct log_writer;

MUST_USE struct error *log_writer_new(struct collector *collector, const char *path, uint64_t limit_bytes,
				      struct log_writer **out);
void log_writer_free(struct log_writer *log_writer);

/// The event's `thread`, `site` and `node` are the collector's; its time and process are filled in.
/// `image` is NULL for a mark or a snapshot.
void log_writer_add(struct log_writer *log_writer, struct image *image, struct log_event event);
/// Until the next call, gives allocations this text, which is borrowed, and releases this stack.
/// `log_writer` may be NULL.
void log_writer_expect(struct log_writer *log_writer, const char *text, uint32_t node);

/// Between rounds: hands events that have waited for a while to the file.
void log_writer_poll(struct log_writer *log_writer);
/// Writes the last events, and notes in the collector's profile if some are missing.
void log_writer_end_events(struct log_writer *log_writer);
/// Ends the file with the names of `named`, which is the final profile.
void log_writer_end(struct log_writer *log_writer, const struct profile *named);
