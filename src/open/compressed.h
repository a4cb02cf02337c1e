/// Reads a file that may be compressed with gzip or zstd as a stream of its plain bytes.
#pragma once

#include "base/error.h"

#include <stdbool.h>

/// Whether a file that starts with these bytes is compressed.
bool compressed_recognises(const char *head, size_t size);

/// The stream cannot seek. Where the compressed data is damaged or cut short, it ends with ferror() set.
MUST_USE struct error *compressed_open(const char *path, FILE **out);
