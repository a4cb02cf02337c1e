/// The groups and parsers of the options that choose what is recorded and when.
#pragma once

#include "base/options.h"

/// Each sets some fields of a `struct steering_options`.
extern const struct option_group moment_options, filter_options, event_log_options;

/// Parses --track into a `struct tracking`. The word `list` prints the trackers, and ends the command.
MUST_USE struct error *tracking_parse(const char *text, void *field);
/// Each sets its own bits of a uint32_t of `enum runtime_part`s that are off.
struct error *parse_runtimes(const char *text, void *field);
struct error *parse_python_domains(const char *text, void *field);
struct error *parse_python_stacks(const char *text, void *field);
/// For an operand that names a process.
MUST_USE struct error *parse_pid(const char *text, int32_t *pid);
