#include "profile/merge/roster.h"

#include <string.h>

void drop_roster(struct roster *roster)
{
	map_free(&roster->inputs);
}

void roster_add(struct roster *roster, const struct profile *input, char *const *paths, size_t index)
{
	ROWS_EACH(process, &input->processes) {
		if (process->rank < 0)
			continue;
		uint32_t first = map_get(&roster->inputs, (uint64_t)process->rank);
		if (!first) {
			map_put(&roster->inputs, (uint64_t)process->rank, (uint32_t)index + 1);
		} else if (first != index + 1 && !roster->repeating_paths[0]) {
			roster->repeating_paths[0] = paths[first - 1];
			roster->repeating_paths[1] = paths[index];
			roster->repeated_rank = process->rank;
		}
	}
}

void roster_conclude(const struct roster *roster, struct profile *job)
{
	if (roster->repeating_paths[0])
		profile_note(job, "merged_runs", 0,
			     "Rank %d is in both %s and %s, so this adds up different runs, rank by rank.",
			     roster->repeated_rank, basename(roster->repeating_paths[0]),
			     basename(roster->repeating_paths[1]));
	uint32_t absent = 0;
	while (map_get(&roster->inputs, absent))
		absent++;
	if (absent < job->run.rank_count)
		profile_note(job, "missing_ranks", 0,
			     "This has %zu of the job's %u ranks; the first that no input has is %u.",
			     (size_t)roster->inputs.count, job->run.rank_count, absent);
}
