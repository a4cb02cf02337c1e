/// What the commands of sp-rtrace share: their messages, and where their files go.
#pragma once

#include "open/rtrace/input.h"

#include <stdint.h>

enum {
	TOOL_FAILED = 255
};

/// Flushes standard output, prints and frees any error, and gives the exit status.
int tool_finish(struct error *error);
/// Prints a command's help.
struct error *tool_help(const char *text);
/// Whether the first argument is -h or --help.
bool tool_wants_help(char *const *argv);
/// For what getopt_long() returned when it met a fault. The short options must start with ':'.
MUST_USE struct error *tool_bad_option(int letter, char *const *argv);
/// Warns that the option with this letter does nothing, and why.
void tool_warn_idle(int letter, const char *reason);
/// All of `text` as a number; `base` as for strtoull(). The error starts with `what`.
MUST_USE struct error *tool_number(const char *what, const char *text, int base, uint64_t *out);

/// The path of a file among the compatible libraries, or NULL if it is not there. The caller frees it.
char *tool_find_library(const char *name);

/// A new file at `path`, or standard output for NULL and "-". Refuses to overwrite `input_path`.
MUST_USE struct error *output_open(const char *path, const char *input_path, FILE **out);
/// Creates FOLDER/PID-N.SUFFIX with the lowest N that is free. The caller frees `*path`.
MUST_USE struct error *output_create(const char *folder, long pid, const char *suffix, char **path,
				     FILE **out);
/// Fails, and starts with `what`, unless `path` is a folder.
MUST_USE struct error *folder_check(const char *what, const char *path);
