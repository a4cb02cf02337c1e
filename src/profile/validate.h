/// Checks and repairs the references between the tables of a loaded profile, so that readers can trust them.
#pragma once

#include "profile/profile.h"

/// Gives an all-zero profile its blank rows.
void profile_add_blanks(struct profile *profile);

/// Sets references that lead nowhere, and values out of range, to 0, and says so in `damage`. Afterwards
/// the heap's resource and the start and end moments exist, and sorted tables are in order.
void profile_validate(struct profile *profile);
/// The same for one table that is sorted by site, and was filled in after the others were checked.
struct table;
void profile_validate_table(struct profile *profile, const struct table *table);
