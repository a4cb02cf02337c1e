/// --access: adds up the tallies of blocks by site.
#pragma once

#include "collect/state.h"
#include "wire/access.h"

/// A RECORD_ACCESS.
void usage_read(struct collector *collector, struct image *image, const struct access_tally *tally);
/// For sites_renumber().
void usage_renumber(struct collector *collector, const uint32_t *new_sites);
/// Completes a copy of the collector's profile.
void usage_draw(const struct collector *collector, struct profile *profile);
