/// `heaptally massif`: what its options ask for, and the files that follow.
#pragma once

#include "base/error.h"
#include "profile/profile.h"
#include "views/export/massif.h"

struct massif_job {
	struct massif_options format;
	const char *name; ///< The pattern of --massif-out-file.
	const char *log_path; ///< Of --log-file; NULL for standard error.
	struct text_list allocating, ignored; ///< Functions, without their arguments.
	bool follows_children, counts_heap, counts_pages, is_quiet;
};

/// Prints a warning or a note, unless the job is quiet.
PRINTF(2) void massif_say(const struct massif_job *job, const char *format, ...);
/// Fills in %p, %q{VARIABLE} and %%. The caller frees the result.
MUST_USE struct error *massif_output_name(const char *pattern, const char *id, char **out);
/// A `struct delivery`'s writer, for a `struct massif_job`.
bool massif_deliver(struct profile *profile, bool is_final, void *job);
