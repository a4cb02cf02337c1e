/// Copies the summary of one heap's graph into the profile of a recording.
#pragma once

#include "profile/profile.h"

/// `summary` is from holders_summarize(). Its sites, and its graph's process, must be rows of `profile`.
void holders_store(struct profile *profile, const struct profile *summary);
void holders_store_notes(struct profile *profile, const struct profile *summary);
/// Gives each site of `summary` the number that `new_sites` has for it.
void holders_renumber_sites(struct profile *summary, const uint32_t *new_sites);
