/// Describes this process's file descriptors: paths, socket addresses and flags. Nothing here changes
/// `errno`.
#pragma once

#include "agent/core/nolibc.h"

enum {
	/// Longer paths are cut, and end with "...".
	DESCRIPTOR_PATH_BYTES = 1024,
	DESCRIPTOR_TEXT_BYTES = DESCRIPTOR_PATH_BYTES + 64,
};

/// Its path or, for a socket, its addresses; then its flags. `fallback`, which may be NULL, stands for the
/// path without /proc.
void descriptor_describe(int fd, const char *fallback, char text[DESCRIPTOR_TEXT_BYTES]);
/// The path alone; empty if it is unknown. Returns its end.
char *descriptor_path(int fd, char path[DESCRIPTOR_PATH_BYTES]);

/// The id of the process that a pidfd stands for, or -1.
int descriptor_pid(int pidfd);

/// False in a vfork child, whose descriptors are not those of the process that it runs in.
bool descriptors_are_own(void);
