/// Lists the resources that an image still holds, with their texts.
#pragma once

#include "collect/family.h"

/// Adds rows to `profile`, which is the collector's own or a fresh copy of it. Past the limits, a note.
void leftovers_list(const struct books *books, struct image *image, struct profile *profile);
