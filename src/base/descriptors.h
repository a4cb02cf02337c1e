/// Sets up the file descriptors of a helper process, so that it holds none of the profiled program's pipes
/// open.
#pragma once

#include <stddef.h>

/// Fills the standard descriptors that the user has closed, until an exec, so that none of ours lands there.
void descriptors_reserve_standard(void);
/// Closes every descriptor above the standard three, but for those listed.
void descriptors_close_others(const int *kept, size_t kept_count);
/// Puts /dev/null in the place of a standard descriptor.
void descriptor_silence(int fd);
