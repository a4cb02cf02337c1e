/// What the commands that record share: their options, and the collector's own process.
#pragma once

#include "cli/naming.h"
#include "cli/output_name.h"
#include "cli/pprof_series.h"
#include "cli/steering.h"
#include "collect/collector.h"
#include "query/stacks.h"

/// The defaults are all zeroes.
struct recorder_settings {
	const char *output;
	bool literal_output; ///< For front ends, which name the file themselves.
	bool quiet;
	bool pages, keep_aslr; ///< Only `run` has these options; see pages.h.
	struct recording_options recording;
	struct pprof_series_settings pprof;
	struct naming_settings naming;
	struct suppression_options suppressions;
};

extern const struct option_group recorder_options;

/// The rows of a command's `groups` for a `struct recorder_settings` at that offset.
#define RECORDER_GROUPS(offset) \
	{ &recorder_options, offset }, \
		{ &moment_options, (offset) + offsetof(struct recorder_settings, recording.steering) }, \
		{ &filter_options, (offset) + offsetof(struct recorder_settings, recording.steering) }, \
		{ &event_log_options, (offset) + offsetof(struct recorder_settings, recording.steering) }, \
		{ &pprof_series_options, (offset) + offsetof(struct recorder_settings, pprof) }, \
	{ \
		&naming_options, (offset) + offsetof(struct recorder_settings, naming) \
	}

/// Where the profile goes, as the user would name it: the choice of -o, or the default.
/// Refuses a place for it or for the log that cannot be written, or is among `files`. The caller frees
/// `*path`.
MUST_USE struct error *recorder_choose_output(const struct recorder_settings *settings,
					      const struct output_owner *owner, const char *program,
					      pid_t pid, struct file_uses *files, char **path);

/// A collector in a process of its own.
struct recorder {
	pid_t pid; ///< 0 once somebody else has reaped it.
	int fd;
};

/// Forks it, and returns once it is ready. `options` needs only what describes the program, and an
/// `output_path`. Afterwards the caller has no use for `endpoint` but to remove it.
MUST_USE struct error *recorder_start(const struct recorder_settings *settings,
				      const struct endpoint *endpoint, struct collector_options options,
				      struct recorder *out);
/// Ends the recording, and waits until the profile is saved.
MUST_USE struct error *recorder_finish(struct recorder *recorder, struct owner_message message);
