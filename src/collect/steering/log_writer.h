/// Writes the event log, under numbers of its own that no merging of sites or threads changes.
/// The draining thread calls these, in the events' one order.
#pragma once

#include "base/error.h"
#include "profile/log/event.h"

struct collector;

struct profile;
struct log_writer;

MUST_USE struct error *log_writer_new(struct collector *collector, const char *path, uint64_t limit_bytes,
				      struct log_writer **out);
void log_writer_free(struct log_writer *log_writer);

/// Between rounds: hands events that have waited for a while to the file.
void log_writer_poll(struct log_writer *log_writer);
/// Writes the last events, and notes in the collector's profile if some are missing.
void log_writer_end_events(struct log_writer *log_writer);
/// Ends the file with the names of `named`, which is the final profile.
void log_writer_end(struct log_writer *log_writer, const struct profile *named);
