/// The files that this process has open, and a way to read a file that leaves the process's locks alone.
/// Nothing here allocates or changes `errno`, so a vfork child may call it.
#pragma once

#include <stdbool.h>

/// Visits the open descriptors, even if there is none left to list them with. False if they cannot be listed.
bool descriptors_each(void (*visit)(int fd, void *context), void *context);

/// Closing any descriptor of a file releases all fcntl() locks that the process has on it. Such a lock exists
/// only while the process has the file open, so in that case we use its descriptor and close nothing.
struct readable_file {
	int fd; ///< Negative on failure. Use pread() or mmap(), since the offset may be the program's.
	bool is_borrowed;
};

/// `directory` and `path` are as for openat(); an empty path means `directory` itself.
struct readable_file readable_file_open(int directory, const char *path);
void readable_file_close(struct readable_file file);
