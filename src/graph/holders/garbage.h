/// Corrects a profile's ledgers by what its graphs know of garbage.
#pragma once

#include "profile/profile.h"

/// Moves the resident bytes of the garbage in one heap's summary from `live` to `runtime_slack`, in the
/// ledgers of the same process and moment. The summary's process and sites are those of `profile`.
void garbage_enter(struct profile *profile, const struct profile *summary);
