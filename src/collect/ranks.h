/// Which processes are the ranks of a parallel job, and whether those are all.
#pragma once

#include "collect/state.h"

/// `rank_count` is that of the whole job, or 0 if unknown.
void ranks_enter(struct collector *collector, struct process *process, int32_t rank, uint32_t rank_count);
/// For a recording around a launcher, adds a note if that started ranks out of its sight.
void ranks_conclude(struct collector *collector);
