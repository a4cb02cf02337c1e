/// Names JIT-compiled code from /tmp/perf-PID.map files, which have a start, a size and a name on each line.
#pragma once

#include "profile/profile.h"
#include "symbols/batch.h"

bool perf_map_is_path(const char *path);

/// Fills in the places of `batch` from the file that the collector holds. Of the lines for one address, the
/// last counts. False if the file is not held, since by now its path may be another process's.
bool perf_map_resolve(const struct module *module, struct batch *batch, struct string_pool *strings);
