/// The files that reading a trace needs, and its warnings, both as sp-rtrace has them.
#pragma once

#include "base/error.h"

#include <stdbool.h>

/// Prints "WARNING: <text>" on stderr, until tool_be_quiet().
PRINTF(1) void tool_warn(const char *format, ...);
void tool_be_quiet(void);

/// Whether `path` stands for standard input or output, as NULL and "-" do.
bool path_is_standard(const char *path);
/// Where large temporary files go: $TMPDIR, or else a folder that is not in RAM.
const char *scratch_folder(void);
/// A file without a name there, for writing and reading.
MUST_USE struct error *scratch_open(FILE **out);
/// Flushes `file`, and reports any earlier failure to write it.
MUST_USE struct error *stream_check(FILE *file, const char *name);
/// `path`, or standard input for NULL and "-", as a file that can be read twice. A pipe is copied first.
MUST_USE struct error *input_open(const char *path, FILE **out);
