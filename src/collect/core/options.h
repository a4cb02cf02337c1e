/// What a recording is asked to do: the user's choices, and what its starter knows of the program.
#pragma once

#include "base/error.h"
#include "patch/known_functions.h"
#include "profile/profile.h"
#include "wire/handshake.h"
#include "wire/program.h"
#include "wire/rank.h"

enum gauge_kind {
	GAUGE_HEAP,
	GAUGE_RESIDENT,
	GAUGE_VIRTUAL,
	GAUGE_STACK,
	GAUGE_SYSTEM,
	GAUGE_COUNT,
};

enum {
	MAX_THRESHOLDS = 32,
	MIN_SNAPSHOT_PERIOD_MS = 100,
};

/// By `enum gauge_kind`, and ended by NULL. They name the snapshots too.
extern const char *const gauge_names[GAUGE_COUNT + 1];

struct threshold {
	enum gauge_kind gauge;
	uint64_t bytes;
};

struct threshold_list {
	struct threshold items[MAX_THRESHOLDS];
	size_t count;
};

/// Zeroes are off.
struct trigger_options {
	uint64_t after_ns, every_ns, growth_bytes, after_calls;
	struct threshold_list thresholds;
};

/// Pauses, filters, triggers, the clock and the log. A zeroed one records everything, by the clock.
struct steering_options {
	bool paused, threads_start_paused;
	int toggle_signal;
	uint64_t snapshot_signals; ///< Bit N - 1 for signal N.
	struct trigger_options triggers;

	struct text_list only, skip; ///< Patterns for programs' names.
	bool ignores_children;
	bool redact; ///< See profile/redact.h.
	struct rank_filter ranks;
	uint32_t depth_limit; ///< One more than the frames of a stack; 0 for no limit.
	int time_unit; ///< An `enum time_unit`.

	bool log, log_free_stacks;
	const char *log_path; ///< NULL puts it beside the profile.
	uint64_t log_limit_bytes;
};

/// Where the log goes; NULL if there is none. The caller frees it.
char *steering_log_path(const struct steering_options *options, const char *profile_path);

/// What the process that started the program says when the recording is to end.
struct owner_message {
	int32_t exit; ///< Of the program, or EXIT_UNKNOWN.
	bool discard; ///< The program never ran: write nothing.
};

enum {
	DEFAULT_MAX_STACKS = 1 << 21,
	DEFAULT_MAX_PROCESSES = 1 << 13,
	MAX_MAX_STACKS = 3 << 20
};

/// What --track asks for. A zeroed one is the heap alone.
struct tracking {
	uint32_t trackers; ///< A bit for each row of wire/trackers.h.
	bool ignores_heap;
	bool is_chosen;
	char module_paths[TRACKER_PATHS_BYTES]; ///< As in a `welcome`.
};

/// What users can choose.
struct recording_options {
	struct tracking tracking;
	struct steering_options steering;
	struct wrap_options wraps;
	uint64_t sample_bytes; ///< 0 records every block.
	uint32_t runtimes_off; ///< Bits of `enum runtime_part`.
	bool leaks, holders, access;
	uint64_t seed; ///< For sampling; 0 for a random one.
	uint64_t max_stacks, max_processes; ///< Budgets; 0 for the defaults.
	uint64_t thread_count; ///< Of --collector-threads; 0 for the default.
};

/// For the socket on which the node's other ranks join; see rank_server.h.
struct rank_server_options {
	int listener;
	int name_lock; ///< Held until the profile is saved, so that no other takes its name. May be -1.
	bool has_second_name; ///< Only for the clients, which must name their files alike.
	uint32_t expected_count; ///< Of ranks; 0 if unknown.
	bool expects_all; ///< It is no mere upper bound.
};

/// The root is a rank of a parallel job.
struct job_options {
	const char *node;
	int32_t rank;
	const struct rank_server_options *rank_server; ///< NULL unless the node's other ranks are to join.
	uint32_t rank_count; ///< Of the whole job; 0 if unknown.
};

struct collector_options {
	struct recording_options recording;
	const char *output_path;
	const char *final_path; ///< If not NULL, the final profile goes here in place of `output_path`.
	const char *version, *directory;
	const char *command; ///< NULL takes that of the first process.

	int32_t root_pid;
	/// The program that the root is about to run, or NULL if it is running already.
	const char *root_path;
	enum preload_status root_preload_status;
	bool is_attached; ///< The root was running long before, and may run on afterwards.
	bool root_awaits_profile; ///< At its exit, if it is the last process.
	/// An `owner_message` comes from here. With -1, or if it is closed without one, the recording
	/// ends with its last process, or after an attach at once.
	int owner_fd;
	const struct job_options *job; ///< May be NULL.

	const char *const
		*debug_dirs; ///< Where else to look for debug information. Ends with NULL; may be NULL.

	/// Gives the profile's frames their names. Called by one thread at a time: while the program runs, so
	/// that little is left to do at its end, and for every profile that is saved.
	void (*name_frames)(struct profile *profile, bool is_final, void *context);
	/// Takes over the recording so far, still without names, once in each period. Never called at the
	/// same time as `name_frames`.
	void (*publish)(struct profile *profile, void *context);
	uint64_t publish_period_ns; ///< 0 for never.
	void *context;
	/// Called once the profile and the log are whole, while the last process still waits. May be NULL.
	void (*conclude)(void *context);
};

/// With one, the owner is only the first of the ranks, and is answered as they all are.
static inline const struct rank_server_options *rank_server_of(const struct collector_options *options)
{
	return options->job ? options->job->rank_server : NULL;
}

/// Refuses values out of range.
MUST_USE struct error *recording_options_check(const struct recording_options *options);
/// How many threads may enter events.
uint32_t recording_thread_count(const struct recording_options *options);
