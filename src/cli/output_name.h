/// The name of a recording's profile.
#pragma once

#include <sys/types.h>

/// `pattern` is what -o gave, or NULL. As a rank of a parallel job, the name tells the ranks apart.
/// The caller frees it.
char *output_name(const char *pattern, const char *program, pid_t pid);
