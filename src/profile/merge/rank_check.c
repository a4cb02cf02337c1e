/// Finds the MPI ranks that are missing from the merged profiles, or are in two of them.
#include "profile/merge/rank_check.h"

#include <string.h>

void drop_rank_check(struct rank_check *rank_check)
{
	map_free(&rank_check->inputs);
}

void rank_check_add(struct rank_check *rank_check, const struct profile *input, char *const *paths,
		    size_t index)
{
	ROWS_EACH(process, &input->processes) {
		if (process->rank < 0)
			continue;
		uint32_t first = map_get(&rank_check->inputs, (uint64_t)process->rank);
		if (!first) {
			map_put(&rank_check->inputs, (uint64_t)process->rank, (uint32_t)index + 1);
		} else if (first != index + 1 && !rank_check->repeating_paths[0]) {
			rank_check->repeating_paths[0] = paths[first - 1];
			rank_check->repeating_paths[1] = paths[index];
			rank_check->repeated_rank = process->rank;
		}
	}
}

void rank_check_add_notes(const struct rank_check *rank_check, struct profile *job)
{
	if (rank_check->repeating_paths[0])
		profile_note(job, "merged_runs", 0,
			     "Rank %d is in both %s and %s, so this adds up different runs, rank by rank.",
			     rank_check->repeated_rank, basename(rank_check->repeating_paths[0]),
			     basename(rank_check->repeating_paths[1]));
	uint32_t absent = 0;
	while (map_get(&rank_check->inputs, absent))
		absent++;
	if (absent < job->run.rank_count)
		profile_note(job, "missing_ranks", 0,
			     "This has %zu of the job's %u ranks; the first that no input has is %u.",
			     (size_t)rank_check->inputs.count, job->run.rank_count, absent);
}
