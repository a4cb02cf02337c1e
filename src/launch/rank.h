/// A process's rank in a parallel job, as its launcher tells it. No MPI library is involved.
#pragma once

#include <stdint.h>

/// Knows Open MPI, MPICH and its relatives, PMIx and Slurm. -1 outside a job.
int32_t rank_from_environment(char *const *environment);
