/// Finds the MPI ranks that are missing from the profiles being merged, or are in two of them.
#pragma once

#include "base/map.h"
#include "profile/profile.h"

/// A zeroed one is empty.
struct rank_check {
	struct map inputs; ///< For each rank, the number of the first input that has it, plus 1.
	const char *repeating_paths[2]; ///< Of the first two inputs that have a rank in common, if any do.
	int32_t repeated_rank;
};

void drop_rank_check(struct rank_check *rank_check);
/// `input` is the profile at `paths[index]`.
void rank_check_add(struct rank_check *rank_check, const struct profile *input, char *const *paths,
		    size_t index);
/// Adds notes on the ranks that are missing, or there twice.
void rank_check_add_notes(const struct rank_check *rank_check, struct profile *job);
