/// The option --pages of `run`, which traces system calls in place of loading the agent.
#pragma once

#include "record/recorder.h"

/// Sets the fields of a `struct recorder_settings`.
extern const struct option_group pages_options;

/// Refuses options that need an agent.
MUST_USE struct error *pages_check(const struct recorder_settings *settings);
/// In the collector's process, before the program is released.
MUST_USE struct error *pages_start(struct collector *collector, pid_t root, bool keep_aslr);
