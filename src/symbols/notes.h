/// Adds notes to a profile about the modules for which no function names were found.
#pragma once

#include "profile/profile.h"

/// Replaces the notes of kind "names". `stripped` has an entry for each module: true if its file was found,
/// and only lacks names.
void notes_update(struct profile *profile, const bool *stripped);
