/// Lists the resources that an image still holds, with their texts.
#pragma once

#include "collect/process_tree.h"

/// Adds rows to `profile`, which is the collector's own or a fresh copy of it. Past the limits, a note.
void unreleased_list(const struct accounts *accounts, struct image *image, struct profile *profile);
