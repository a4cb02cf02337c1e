/// Reads an event log as a stream. Memory follows the log's stacks, not its events.
///
///	SCOPED(log_reader) struct log_reader *log = NULL;
///	TRY(log_reader_open(path, &log));
///	for (struct log_event event; log_reader_next(log, &event);)
///		show(log_reader_tables(log), &event);
///	if (log_reader_truncation(log))
///		warn(log_reader_truncation(log));
#pragma once

#include "base/error.h"
#include "profile/log/event.h"
#include "profile/profile.h"

struct log_reader;

/// Reads all the tables. A log that is cut off, damaged or still being written opens as far as it is whole.
MUST_USE struct error *log_reader_open(const char *path, struct log_reader **out);
void log_reader_free(struct log_reader *log);
DEFINE_DROP(log_reader)

/// All that events refer to, with every reference checked; stacks_new() makes it readable. If the log has no
/// end, its modules are NAMES_UNRESOLVED, and the caller may resolve them here.
struct profile *log_reader_tables(const struct log_reader *log);

/// False at the end. The event's text is valid until the next call.
bool log_reader_next(struct log_reader *log, struct log_event *event);
/// Starts again from the first event.
void log_reader_rewind(struct log_reader *log);

/// Why the log holds less than the whole run, as the end of a sentence, or NULL. Damage among the events is
/// only known once it has been reached.
const char *log_reader_truncation(const struct log_reader *log);
