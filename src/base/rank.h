/// The rank of a process in a parallel job, as its launcher put it in the environment.
#pragma once

#include <stdint.h>

/// -1 outside a job. `environment` ends with NULL.
int32_t rank_in_environment(char *const *environment);
