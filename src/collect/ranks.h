/// Finds out which processes are the ranks of a parallel job.
#pragma once

#include "collect/state.h"

/// Has the monitor read the environment of a program that has just started. Only the rank is kept.
void ranks_look_up(struct collector *collector, const struct member *member);
/// Gives forked children, and others that ended too soon to be asked, their parent's rank.
/// Parents must come first.
void ranks_pass_down(struct profile *profile);
