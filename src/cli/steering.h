/// The options that choose what is recorded and when.
#pragma once

#include "cli/options.h"

/// Each sets some fields of a `struct steering_options`.
extern const struct option_group moment_options, filter_options, event_log_options;

/// For an operand that names a process.
MUST_USE struct error *parse_pid(const char *text, int32_t *pid);
