/// Finds this process's rank, node and launcher in a parallel job that mpirun or srun has started.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/utsname.h>

struct step {
	int32_t rank; ///< -1 outside a job.
	uint32_t rank_count, node_rank_count; ///< In all, and on this node; 0 if unknown.
	/// Slurm's name for it if srun started the rank, and otherwise the host's.
	char node[sizeof((struct utsname *)0)->nodename];
};

struct step step_find(void);

/// The process that started the step's ranks on this node.
struct launcher {
	pid_t pid;
	uint64_t started_unix_ns; ///< Up to a clock tick early.
	/// Equal for two processes if they belong to one step, and see the same users, files and processes.
	uint64_t identity;
	bool signals_groups; ///< It is known to signal all of a rank's process group, not just the first.
};

/// Looks past the scripts that a rank may have been started through. Only for a rank.
struct launcher step_find_launcher(void);
/// Lets this process also use the launcher's processors, where it was bound to those of one rank.
void step_unbind(const struct launcher *launcher);
