/// The user's choices of what is recorded and when: pauses, filters, triggers, the clock and the log.
#pragma once

#include "base/error.h"
#include "collect/steering/triggers.h"
#include "wire/rank.h"

struct collector;

/// A zeroed one records everything, by the clock.
struct steering_options {
	bool paused, threads_start_paused;
	int toggle_signal;
	uint64_t snapshot_signals; ///< Bit N - 1 for signal N.
	struct trigger_options triggers;

	struct text_list only, skip; ///< Patterns for programs' names.
	bool ignores_children;
	bool redact; ///< See profile/redact.h.
	struct rank_choice ranks;
	uint32_t depth_limit; ///< One more than the frames of a stack; 0 for no limit.
	int time_unit; ///< An `enum time_unit`.

	bool log, log_free_stacks;
	const char *log_path; ///< NULL puts it beside the profile.
	uint64_t log_limit_bytes;
};

MUST_USE struct error *steering_options_check(const struct steering_options *options);
/// Where the log goes; NULL if there is none. The caller frees it.
char *steering_log_path(const struct steering_options *options, const char *profile_path);

/// Once the control page exists, and before any agent connects.
MUST_USE struct error *steering_start(struct collector *collector);
/// After every round, and before the inbox is run.
void steering_poll(struct collector *collector);
