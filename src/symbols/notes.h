/// Tells the reader of a profile which modules have no names at all.
#pragma once

#include "profile/profile.h"

/// Replaces the notes of kind "names". `stripped` has an entry for each module: true if its file was found,
/// and only lacks names.
void notes_update(struct profile *profile, const bool *stripped);
