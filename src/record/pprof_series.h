/// --pprof-dir: a pprof file every so often, for the agent of a continuous profiler to pick up.
#pragma once

#include "base/options.h"
#include "profile/profile.h"

/// The defaults are all zeroes.
struct pprof_series_settings {
	const char *folder; ///< NULL if there is to be no series.
	uint64_t period_ns, kept_count;
	struct text_list labels;
};

/// Sets a `struct pprof_series_settings`.
extern const struct option_group pprof_series_options;

/// Lasts as long as the collector's process. Used by one thread at a time.
struct pprof_series;

/// Makes the folder, and refuses settings that cannot work. Gives NULL if no series was asked for.
/// `settings` must outlive the result.
MUST_USE struct error *pprof_series_new(const struct pprof_series_settings *settings,
					struct pprof_series **out);

uint64_t pprof_series_period_ns(const struct pprof_series *series);
/// Writes the next file from a profile that has its names, and frees that. A failure only leaves a gap.
void pprof_series_add(struct pprof_series *series, struct profile *profile);
/// Adds a note to `profile` if there are gaps.
void pprof_series_confess(const struct pprof_series *series, struct profile *profile);
