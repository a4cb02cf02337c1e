/// What the commands that record share: their options, and the collector's own process.
#pragma once

#include "base/option_values.h"
#include "collect/collector.h"
#include "query/stacks.h"
#include "record/naming.h"
#include "record/options.h"
#include "record/output_name.h"
#include "record/pprof_series.h"

/// Has the collector write the profile in another tool's format too, so that those files exist when the
/// program's end is seen, and after each snapshot. Any function may be NULL. Those that return false have
/// said why on standard error.
struct delivery {
	bool (*write)(struct profile *profile, bool is_final, void *context); ///< Takes over `profile`.
	void *context;
	/// Runs in the caller once the collector is ready, with the first process's id.
	void (*announce)(int32_t pid, void *context);
	bool (*conclude)(void *context); ///< Once the event log is whole.
	bool needs_stderr;
	bool *has_failed; ///< NULL, or memory that the caller shares with the collector.
};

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
	struct delivery delivery;
	const struct option_values *values; ///< What these settings were made from. Needed by run.h.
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
	uint64_t first_oom_kill_count; ///< Of our cgroup, before the collector started.
};

/// Forks it, and returns once it is ready. `options` needs only what describes the program, and an
/// `output_path`. Afterwards the caller has no use for `endpoint` but to remove it.
MUST_USE struct error *recorder_start(const struct recorder_settings *settings,
				      const struct endpoint *endpoint, struct collector_options options,
				      struct recorder *out);
/// Records a process that has preloaded the agent and waits for an address, which goes to `answer_fd`.
/// Nobody stays to end that recording, so it ends with its last process.
MUST_USE struct error *recorder_start_unowned(const struct recorder_settings *settings, pid_t pid,
					      struct file_uses *files, int answer_fd);
/// Ends the recording, and waits until the profile is saved.
MUST_USE struct error *recorder_finish(struct recorder *recorder, struct owner_message message);
