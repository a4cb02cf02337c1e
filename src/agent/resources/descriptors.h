/// What the kernel says of this process's descriptors. Nothing here changes `errno`.
#pragma once

#include "agent/guest.h"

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

/// Visits the open ones, even if there is none left to list them with. False if they cannot be listed.
bool descriptors_each(void (*visit)(int fd, void *context), void *context);

/// False in a vfork child, whose descriptors are not those of the process that it runs in.
bool descriptors_are_own(void);
