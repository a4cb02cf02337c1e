/// Parses --at, --from and --to into a time window between two of the profile's moments.
#pragma once

#include "base/error.h"
#include "base/units.h"
#include "profile/profile.h"

/// One end of a window.
struct window_end {
	uint32_t moment; ///< A row of the profile's moments: the nearest, if none is at `asked_time`.
	uint64_t asked_time;
	bool is_peak; ///< The peak was asked for, which generally lies between two moments.
};

/// Blocks allocated from one moment to another.
struct window {
	struct window_end from, to;
	bool given; ///< The user named a moment.
	bool whole; ///< From the start to the end, which needs no cells.
	bool rough; ///< An end is a tick, where SITE_COARSE sites are not exact.
};

/// Either end may be NULL, or `start`, `end`, `peak`, a time in the profile's unit, or the name of a mark or
/// snapshot. A repeated name means its first use in `from` and its last in `to`; `NAME#2` is its second.
MUST_USE struct error *window_parse(const struct profile *profile, uint16_t resource, const char *from,
				    const char *to, struct window *out);
/// Between two rows of the profile's moments.
struct window window_between(const struct profile *profile, uint32_t from, uint32_t to);
struct window window_whole(const struct profile *profile);

/// From the start to the peak: what was live at its end is known exactly, without any rounding.
static inline bool window_is_peak(const struct window *window)
{
	return window->to.is_peak && !window->from.moment;
}

/// Whether an end is not at the time that was asked for.
bool window_is_rounded(const struct profile *profile, const struct window *window);

static inline bool moment_is_named(const struct moment *moment)
{
	return moment->kind == MOMENT_MARK || moment->kind == MOMENT_SNAPSHOT;
}

/// Sets each moment's `use_number`, which the next two need.
void moments_number_names(struct profile *profile);
/// What to type for a moment: "start", "end", "loaded", "request#2", or its time. The caller frees it.
char *moment_name(const struct profile *profile, uint32_t moment);
/// What to give a selector to mean exactly this moment, since a time as it is printed is rounded. The caller
/// frees it.
char *moment_address(const struct profile *profile, uint32_t moment);
/// The row of the moment that is nearest to `time`.
uint32_t moment_nearest(const struct profile *profile, uint64_t time);
/// A time in the profile's unit: "2.5 s", "1,200 calls", "3.0 MiB allocated".
struct figure format_time(const struct profile *profile, uint64_t time);
