/// Cuts a log into sp-rtrace's files: one for each process and each period in which tracing was on.
#pragma once

#include "compat/rtrace/postproc.h"
#include "compat/rtrace/translation.h"

struct periods {
	int32_t pid; ///< Of the first process, as is the command.
	const char *command;
	struct translation_options translation;
	const char *folder; ///< Where the traces go.
	const char *work_folder; ///< Where a binary trace waits for `postproc`.
	const struct postproc_options *postproc; ///< NULL to keep the binary traces.
	const struct profile *pages; ///< Holds the surveys to attach, or is NULL.

	size_t written_count; ///< Periods that earlier calls have dealt with.
	struct buffer announcements; ///< Gains a line for each file.
};

/// Writes the periods that have ended since the last call. With `is_last`, an open one too.
MUST_USE struct error *periods_write(struct periods *periods, const char *log_path, bool is_last);
/// How many periods have ended so far.
MUST_USE struct error *periods_count_closed(const struct periods *periods, const char *log_path,
					    size_t *count);
