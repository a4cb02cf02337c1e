/// How a front end records. It sets options of `heaptally run` by name, so that they are checked in the same
/// way, and HEAPTALLY_* variables and HEAPTALLY_CONFIG still give the rest.
#pragma once

#include "record/recorder.h"

/// `options` starts zeroed. A flag takes "yes".
PRINTF(3) void recording_set(struct option_values *options, const char *name, const char *format, ...);

/// Records a command, and saves only what `delivery` writes. Prints any error, and gives the exit status.
int recording_run(struct option_values *options, struct delivery delivery, char *const *command);
/// Starts a collector for a process that waits for its address on `answer_fd`, and closes that. Prints any
/// error, and gives an exit status.
int recording_collect(struct option_values *options, struct delivery delivery, int32_t pid, int answer_fd);
/// Becomes the program, and returns only if that fails. First, `start` runs in a process that is no child of
/// the caller, and passes its first two arguments to recording_collect().
MUST_USE struct error *recording_exec(char *const *command,
				      int (*start)(int32_t pid, int answer_fd, void *context), void *context);
