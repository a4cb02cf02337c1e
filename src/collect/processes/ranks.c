/// Identifies the ranks of an MPI job, and notes those that are missing from the recording.
#include "collect/processes/ranks.h"

#include <string.h>

#define ADVICE "To record all nodes, let the launcher start heaptally: srun heaptally run -- PROGRAM."

void ranks_enter(struct process_tree *tree, struct process *process, int32_t rank, uint32_t rank_count)
{
	struct run *run = &tree->accounts->profile->run;
	process->rank = rank;
	if (!tree->skips_ranks)
		run->rank_count = GREATER(run->rank_count, rank_count);
}

static bool is_launcher(const char *path)
{
	const char *name = basename(path);
	return strcmp(name, "srun") == 0 || strncmp(name, "mpirun", strlen("mpirun")) == 0 ||
	       strncmp(name, "mpiexec", strlen("mpiexec")) == 0;
}

void ranks_note_missing(struct profile *profile, const char *root_path)
{
	SCOPED(map) struct map ranks = { 0 };
	ROWS_EACH(process, &profile->processes) {
		if (process->merged_count) // A row of merged processes may hide any rank.
			return;
		if (process->rank >= 0)
			map_put(&ranks, (uint64_t)process->rank, 1);
	}
	if (ranks.count < profile->run.rank_count)
		profile_note(profile, "missing_ranks", 0, "This has %zu of the job's %u ranks. " ADVICE,
			     (size_t)ranks.count, profile->run.rank_count);
	else if (!ranks.count && is_launcher(root_path))
		profile_note(profile, "missing_ranks", 0, "This has no rank of the job. " ADVICE);
}
