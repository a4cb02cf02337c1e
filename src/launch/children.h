/// A process's children, as /proc shows them.
#pragma once

#include "base/array.h"

#include <sys/types.h>

struct pid_list {
	pid_t *items;
	size_t count, capacity;
};

/// Adds the children of the single-threaded process `parent`, but for `ignored`.
void children_list(pid_t parent, pid_t ignored, struct pid_list *list);
/// "nginx (412), sleep (415) and 3 more". The caller frees it.
char *children_describe(const struct pid_list *list);
