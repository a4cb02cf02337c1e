/// What each site had live at each moment, for profiles with so many marks that adding up a site's cells for
/// each of them would take the square of their number.
#pragma once

#include "profile/profile.h"

struct analysis;
struct live_index;

/// NULL if the profile has few moments.
struct live_index *live_index_new(const struct analysis *analysis);
void live_index_free(struct live_index *index);
/// False if `index` is NULL, or has left the site out because it has few cells.
bool live_index_find(const struct live_index *index, uint32_t site, uint32_t moment, struct amount *out);
