/// Downloads debug files from the debuginfod servers in DEBUGINFOD_URLS. Used by one thread at a time.
#pragma once

#include "base/error.h"

#include <stdint.h>

struct remote;

/// All downloads together get `limit_ns`. `waiting` is called ten times a second during one.
struct remote *remote_new(uint64_t limit_ns, void (*waiting)(void *context), void *context);
void remote_free(struct remote *remote);
DEFINE_DROP(remote)

/// Gives the path of the downloaded file, which the caller frees.
MUST_USE struct error *remote_fetch(struct remote *remote, const char *build_id, char **path);
