/// The rank of a process in a parallel job, as its launcher put it in the environment.
/// Nothing here allocates, so a vfork child may call it.
#pragma once

#include <stdbool.h>
#include <stdint.h>

/// -1 outside a job. `environment` may be NULL.
int32_t rank_in_environment(char *const *environment);
/// Of the whole job, for a process that has a rank. 0 if unknown.
uint32_t rank_count_in_environment(char *const *environment);

enum {
	MAX_RANK_RANGES = 64
};

/// The ranks to record. A zeroed one leaves none out.
struct rank_filter {
	uint32_t count;
	struct rank_range {
		int32_t first, last;
	} ranges[MAX_RANK_RANGES];
};

/// False for -1: what is no rank, such as the launcher, is never left out.
bool rank_is_excluded(const struct rank_filter *filter, int32_t rank);
/// The lowest that is not left out.
int32_t rank_first_chosen(const struct rank_filter *filter);
