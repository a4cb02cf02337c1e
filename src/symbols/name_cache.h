/// Caches the names that were read from large or compressed debug files, under $XDG_CACHE_HOME.
///
/// An entry is a profile that holds only frames and places. Any number of processes may share the
/// cache, and every failure just means a miss.
#pragma once

#include "symbols/module_files.h"

/// The entry's name, which the caller frees, or NULL if these files are not worth one. It depends on each
/// file and on this program, so other debug files or a new heaptally start afresh. Call it before any
/// section is inflated.
char *name_cache_key(const struct module_files *files);
/// NULL on a miss.
struct profile *name_cache_load(const char *key);
void name_cache_store(const char *key, struct profile *names);
