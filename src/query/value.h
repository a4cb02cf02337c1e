/// Sums of blocks and bytes, with the error that sampling and a coarse history add to them.
#pragma once

#include "profile/profile.h"

/// How far a count or a sum of bytes may be from the truth.
struct uncertainty {
	double variance; ///< From sampling.
	uint64_t slack; ///< The most that sites with a coarse history can be off.
};

/// An amount with its uncertainty. A zeroed one is exactly 0. Show it through a `reading`.
struct value {
	struct amount amount;
	struct uncertainty count_uncertainty, bytes_uncertainty;
	bool estimated;
};

/// One figure, ready to show. Every view marks an estimate, and gives its error.
struct reading {
	uint64_t number;
	uint64_t error; ///< The truth is within this distance, at least 95 times in 100.
	bool estimated;
	bool is_bytes; ///< Otherwise it is a count.
};

void value_add(struct value *sum, const struct value *value);
struct reading value_count(const struct value *value);
struct reading value_bytes(const struct value *value);

/// The part of `whole` that `part` is, from 0 to 1; 0 if `whole` is.
static inline double share_of(uint64_t part, uint64_t whole)
{
	return whole ? (double)part / (double)whole : 0;
}
