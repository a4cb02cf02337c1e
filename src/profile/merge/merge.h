/// Joins the profiles of several nodes or ranks into one for the job.
#pragma once

#include "base/error.h"
#include "profile/profile.h"

enum {
	/// The inputs share this many sites equally; the smallest of each are joined beyond that.
	MERGE_MAX_SITES = 1 << 19,
	MERGE_MAX_INPUTS = 1 << 16,
};

/// Holds one input in memory at a time, and reads each twice. Inputs may themselves be merged profiles.
MUST_USE struct error *profile_merge(char *const *paths, size_t count, struct profile **out);
