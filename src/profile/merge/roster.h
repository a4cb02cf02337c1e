/// Checks the ranks of the inputs against those of one whole job.
#pragma once

#include "base/map.h"
#include "profile/profile.h"

/// A zeroed one is empty.
struct roster {
	struct map inputs; ///< For each rank, the number of the first input that has it, plus 1.
	const char *repeating_paths[2]; ///< Of the first two inputs that have a rank in common, if any do.
	int32_t repeated_rank;
};

void drop_roster(struct roster *roster);
/// `input` is the profile at `paths[index]`.
void roster_add(struct roster *roster, const struct profile *input, char *const *paths, size_t index);
/// Adds notes on the ranks that are missing, or there twice.
void roster_conclude(const struct roster *roster, struct profile *job);
