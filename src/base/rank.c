#include "base/rank.h"

#include "base/macros.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static long number_in(char *const *environment, const char *prefix)
{
	for (; *environment; environment++) {
		if (strncmp(*environment, prefix, strlen(prefix)) != 0)
			continue;
		const char *digits = *environment + strlen(prefix);
		size_t length = strspn(digits, "0123456789");
		return length && length < 10 && !digits[length] ? strtol(digits, NULL, 10) : -1;
	}
	return -1;
}

int32_t rank_in_environment(char *const *environment)
{
	// MPI's own launchers come first, since they may run within an allocation of Slurm's.
	static const char *const variables[] = { "OMPI_COMM_WORLD_RANK=", "PMIX_RANK=", "PMI_RANK=" };
	for (size_t i = 0; i < LENGTH(variables); i++) {
		long rank = number_in(environment, variables[i]);
		if (rank >= 0)
			return (int32_t)rank;
	}
	// A batch script has a task number too, but belongs to no step.
	bool in_step = number_in(environment, "SLURM_STEP_ID=") >= 0;
	return in_step ? (int32_t)number_in(environment, "SLURM_PROCID=") : -1;
}
