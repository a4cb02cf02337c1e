/// The map files in which runtimes list their generated code for `perf`: a start, a size and a name a line.
#pragma once

#include "profile/profile.h"
#include "symbols/batch.h"

bool perf_map_is_path(const char *path);

/// Fills in the places of `batch` from the file that the collector holds. Of the lines for one address, the
/// last counts. False if the file is not held, since by now its path may be another process's.
bool perf_map_resolve(const struct module *module, struct batch *batch, struct string_pool *strings);
