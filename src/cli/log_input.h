/// How a command opens an event log.
#pragma once

#include "profile/log/reader.h"
#include "record/naming.h"

/// A log without an end has no names, so they are resolved from this machine's files. `naming` may be NULL.
MUST_USE struct error *log_open_named(const char *path, const struct naming_settings *naming,
				      struct log_reader **out);
/// After the last event: says on stderr if the log does not hold the whole run.
void log_warn_of_truncation(const struct log_reader *log, const char *path);
