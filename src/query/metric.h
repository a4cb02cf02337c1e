/// The metrics, such as `peak` and `calls`, each of which gives a figure for an allocation site. A new metric
/// is one function and one row of the table in metric.c.
#pragma once

#include "base/error.h"
#include "profile/profile.h"

struct query;

enum metric_trait {
	METRIC_COUNTS = 1 << 0, ///< Its figure is the count, not the bytes.
	METRIC_NO_BYTES = 1 << 1, ///< It knows the count only.
	METRIC_AT = 1 << 2, ///< It has a meaning `--at` a moment.
	METRIC_WINDOW = 1 << 3, ///< It has a meaning `--from` one moment `--to` another.
	METRIC_HELD = 1 << 4, ///< It tells what was held at one time, so no site exceeds its own peak.
};

struct metric {
	const char *name;
	const char *summary; ///< For `--help`.
	const char *heading; ///< Above a list of sites.
	unsigned traits;
	unsigned needs; ///< The `missing_figures` that rule it out.
	/// The `profile_part`s that it reads. A window adds PART_CELLS.
	unsigned parts;
	/// Says why this profile or moment cannot answer. NULL if every one can.
	struct error *(*check)(const struct query *query);
	/// What a site has of it. It ignores a window that its traits do not provide for.
	struct amount (*measure)(const struct query *query, uint32_t site);
};

extern const struct metric metric_calls, metric_bytes, metric_peak, metric_live, metric_unfreed,
	metric_temporary;
/// What the processes that still ran held when the profile was drawn. Needs cells, and is not in `metrics`.
extern const struct metric metric_in_use;

extern const struct metric *const metrics[];
extern const size_t metric_count;

/// In any letter case. The error lists the names.
MUST_USE struct error *metric_named(const char *name, const struct metric **out);
