/// Opens a core file that may be compressed, as systemd-coredump leaves it: with zstd, xz or lz4.
#pragma once

#include "base/error.h"

#include <stdbool.h>

/// Gives a descriptor that can be read at any offset. A compressed file, or a pipe, is unpacked into a file
/// without a name in TMPDIR or /var/tmp, where pages of zeroes take no room. Of a file that is cut off or
/// damaged, that has the part which could be unpacked.
MUST_USE struct error *decompress_open(const char *path, int *out);
