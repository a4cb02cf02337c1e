/// Reads a process's rank in a parallel job from its environment.
#include "wire/rank.h"

#include "wire/environment.h"

int32_t rank_in_environment(char *const *environment)
{
	// MPI's own launchers come first, since they may run within an allocation of Slurm's.
	static const char *const variables[] = { "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK" };
	for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
		int32_t rank = environment_get_number(environment, variables[i]);
		if (rank >= 0)
			return rank;
	}
	// A batch script and an interactive shell have a task number too.
	bool is_parallel = environment_get_number(environment, "SLURM_STEP_ID") >= 0 &&
			   environment_get_number(environment, "SLURM_STEP_NUM_TASKS") != 1;
	return is_parallel ? environment_get_number(environment, "SLURM_PROCID") : -1;
}

uint32_t rank_count_in_environment(char *const *environment)
{
	static const char *const variables[] = { "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS" };
	for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
		int32_t count = environment_get_number(environment, variables[i]);
		if (count > 0)
			return (uint32_t)count;
	}
	return 0;
}

bool rank_is_excluded(const struct rank_filter *filter, int32_t rank)
{
	// The choice may lie in memory that the program has overwritten.
	for (uint32_t i = 0; i < filter->count && i < MAX_RANK_RANGES; i++)
		if (filter->ranges[i].first <= rank && rank <= filter->ranges[i].last)
			return false;
	return filter->count && rank >= 0;
}

int32_t rank_first_chosen(const struct rank_filter *filter)
{
	int32_t first = filter->count ? INT32_MAX : 0;
	for (uint32_t i = 0; i < filter->count; i++)
		first = filter->ranges[i].first < first ? filter->ranges[i].first : first;
	return first;
}
