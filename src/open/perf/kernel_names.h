/// Names the frames of a perf recording that lie in the kernel.
#pragma once

#include "open/perf/tasks.h"

/// Uses /proc/kallsyms or perf's cached copy of it, or notes why the frames of `module` have no names.
void perf_kernel_resolve(struct import *import, const struct perf_kernel *kernel, uint32_t module,
			 bool is_our_kernel);
