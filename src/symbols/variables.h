/// Lists the global and thread-local variables of the profiled binaries, with their sizes and source lines.
#pragma once

#include "symbols/module_files.h"

/// Replaces the profile's `variables` by those of its `data_segments`. A module whose files are gone keeps
/// the rows that it has.
void variables_resolve(struct profile *profile, const struct search_path *search);
