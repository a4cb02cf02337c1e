/// Draws up a profile from the books.
#pragma once

#include "collect/state.h"

/// The recording so far, as a profile without names that the caller owns. It can go on afterwards
/// unless `is_final`, which uses the books up.
struct profile *profile_build(struct collector *collector, bool is_final);
