/// One recording in MALT's manner: its settings become options of `run`, and its profile MALT's files.
#pragma once

#include "compat/recording.h"
#include "query/stacks.h"
#include "views/export/malt/config.h"

struct malt_job {
	struct malt_config config;
	struct text_list wraps, prefixes; ///< As they were typed.
	const char *program; ///< Its name, for messages.
	int32_t rank; ///< Names the first process's files. -1 leaves that to its id.
	char *log_path; ///< Of the event log behind trace:enabled, or NULL.
	bool ends_on_interrupt; ///< dump:on-signal has SIGINT.
};

void drop_malt_job(struct malt_job *job);

/// Whether filter:ranks lets this rank be recorded.
MUST_USE struct error *malt_takes_rank(const struct malt_config *config, int32_t rank, bool *takes);
/// Adds the options that `run` and `collect` share.
MUST_USE struct error *malt_translate(struct malt_job *job, struct option_values *options);

/// output:name with its three fields filled in. The caller frees it.
char *malt_output_name(const struct malt_config *config, const char *program, int32_t id, const char *suffix);
/// A `struct delivery`'s writer, for a `struct malt_job`.
bool malt_deliver(struct profile *profile, bool is_final, void *job);
/// Turns the event log into a trace for each process, once the recording has ended, and removes it.
MUST_USE struct error *malt_write_traces(const struct malt_job *job);

/// The %1 and %2 of a process's files. The caller frees the first.
char *malt_program_name(const struct profile *profile, uint32_t process);
int32_t malt_process_id(const struct malt_job *job, const struct profile *profile, uint32_t process);
/// How the job's stacks are shown.
struct stack_options malt_stack_options(const struct malt_config *config);
