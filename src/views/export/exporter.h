/// The interface of `heaptally export`. Each format is one file that defines a `struct exporter`, and a row
/// in exporters.c.
#pragma once

#include "profile/schema.h"
#include "query/query.h"

struct export_options {
	bool lines; ///< Frames tell their file and line, where the format leaves the choice.
	bool fold_wrappers; ///< Stacks end at the user's own frame.
	struct text_list labels; ///< KEY=VALUE, for formats that have labels.
	/// If not 0, a pprof file is a reading at this time, as one of a series, and covers no stretch of it.
	uint64_t reading_unix_ns;
};

struct exporter {
	const char *name;
	const char *summary;
	/// The `profile_part`s that it needs beyond those of the selection.
	unsigned parts;
	unsigned needs; ///< The `missing_figures` for which it could only write zeroes.
	bool every_metric; ///< It calls query_with_metric().
	bool binary; ///< Never written to a terminal.
	bool marks_estimates; ///< Otherwise the command warns of them.
	/// Streams to `out`, which the caller flushes and checks. It may stop early once ferror(out) holds.
	struct error *(*write)(const struct query *query, const struct export_options *options, FILE *out);
};

/// Ends with NULL.
extern const struct exporter *const exporters[];

/// In any letter case. The error lists the names.
MUST_USE struct error *exporter_named(const char *name, const struct exporter **out);
