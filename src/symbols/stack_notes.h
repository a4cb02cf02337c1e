/// Adds notes to a profile where a runtime keeps the stacks of much of the heap from naming the right
/// function.
#pragma once

#include "profile/profile.h"

/// The frames must have their places. `is_reused` is by frame: whether a perf map gave its address to several
/// functions.
void stack_notes_add(struct profile *profile, const bool *is_reused);
