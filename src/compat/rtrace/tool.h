/// What the commands of sp-rtrace share: their messages, and where their files go.
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>

enum {
	TOOL_FAILED = 255
};

/// Prints "WARNING: <text>" on stderr, until tool_be_quiet().
PRINTF(1) void tool_warn(const char *format, ...);
void tool_be_quiet(void);
/// Flushes standard output, prints and frees any error, and gives the exit status.
int tool_finish(struct error *error);
/// Prints a command's help.
struct error *tool_help(const char *text);
/// Whether the first argument is -h or --help.
bool tool_wants_help(char *const *argv);
/// For what getopt_long() returned when it met a fault. The short options must start with ':'.
MUST_USE struct error *tool_bad_option(int letter, char *const *argv);
/// All of `text` as a number; `base` as for strtoull(). The error starts with `what`.
MUST_USE struct error *tool_number(const char *what, const char *text, int base, uint64_t *out);

/// The path of a file among the compatible libraries, or NULL if it is not there. The caller frees it.
char *tool_find_library(const char *name);

/// Where large temporary files go: $TMPDIR, or else a folder that is not in RAM.
const char *scratch_folder(void);
/// A file without a name there, for writing and reading.
MUST_USE struct error *scratch_open(FILE **out);
/// Flushes `file`, and reports any earlier failure to write it.
MUST_USE struct error *stream_check(FILE *file, const char *name);
/// `path`, or standard input for NULL and "-", as a file that can be read twice. A pipe is copied first.
MUST_USE struct error *input_open(const char *path, FILE **out);
/// A new file at `path`, or standard output for NULL and "-". Refuses to overwrite `input_path`.
MUST_USE struct error *output_open(const char *path, const char *input_path, FILE **out);
/// Creates FOLDER/PID-N.SUFFIX with the lowest N that is free. The caller frees `*path`.
MUST_USE struct error *output_create(const char *folder, long pid, const char *suffix, char **path,
				     FILE **out);
/// Fails, and starts with `what`, unless `path` is a folder.
MUST_USE struct error *folder_check(const char *what, const char *path);
