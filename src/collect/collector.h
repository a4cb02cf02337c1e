/// Records a process tree: drains its rings, keeps the books, and writes the profile.
#pragma once

#include "collect/intake/endpoint.h"
#include "collect/intake/rank_server.h"
#include "collect/patches/catalogue.h"
#include "collect/steering/steering.h"
#include "profile/profile.h"
#include "wire/program.h"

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
	bool leaks, access;
	uint64_t seed; ///< For sampling; 0 for a random one.
	uint64_t max_stacks, max_processes; ///< Budgets; 0 for the defaults.
	uint64_t thread_count; ///< Of --collector-threads, which has no effect.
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
	enum verdict root_verdict;
	bool is_attached; ///< The root was running long before, and may run on afterwards.
	bool root_awaits_profile; ///< At its exit, if it is the last process.
	/// An `owner_message` comes from here. With -1, or if it is closed without one, the recording
	/// ends with its last process, or after an attach at once.
	int owner_fd;
	const struct job_options *job; ///< May be NULL.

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

struct collector;

/// The calling thread is the one that must run it. `endpoint` and `options` must outlive the result.
MUST_USE struct error *collector_new(const struct endpoint *endpoint, const struct collector_options *options,
				     struct collector **out);
/// Returns once the recording has ended and its profile is saved.
MUST_USE struct error *collector_run(struct collector *collector);
void collector_free(struct collector *collector);
DEFINE_DROP(collector)
