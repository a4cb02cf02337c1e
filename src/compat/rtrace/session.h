/// One traced program: a collector, and the supervisor that turns its log into traces.
///
/// They share a private folder. The supervisor appends to a file in it what each period gave, and then an
/// empty line, so that whoever switches tracing off can wait for the traces.
#pragma once

#include "compat/recording.h"
#include "compat/rtrace/periods.h"

struct session_options {
	struct periods periods; ///< Its `work_folder` is left for the session to set.
	struct option_values recording; ///< Its options, without those that name its files.
	char **command;
	bool is_managed, has_pages;
};

/// Starts the program, and returns when sp-rtrace would. In managed mode the caller becomes the program.
MUST_USE struct error *session_run(struct session_options *options);
/// Supervises a process that has preloaded the agent, and awaits an address on our standard output.
MUST_USE struct error *session_join(struct session_options *options, int32_t pid);
/// Switches the tracing of a session's process on or off.
MUST_USE struct error *session_toggle(int32_t pid);
