#include "launch/rank.h"

#include "base/macros.h"
#include "wire/environment.h"

#include <ctype.h>
#include <stdlib.h>

int32_t rank_from_environment(char *const *environment)
{
	// Slurm's comes last: under an mpirun within an allocation, it numbers the launcher's daemons.
	static const char *const names[] = { "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK",
					     "MV2_COMM_WORLD_RANK", "SLURM_PROCID" };
	for (size_t i = 0; i < LENGTH(names); i++) {
		const char *text = environment_get(environment, names[i]);
		if (!text || !isdigit((unsigned char)*text))
			continue;
		char *end;
		long rank = strtol(text, &end, 10);
		if (!*end && rank <= INT32_MAX)
			return (int32_t)rank;
	}
	return -1;
}
