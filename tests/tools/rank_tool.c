/// Copies a profile, and makes its processes the ranks of an MPI job, each on a host of its own.
///
///	rank_tool IN OUT [PROCESSES_PER_RANK]
#include "base/memory.h"
#include "profile/store.h"

static struct error *copy_with_ranks(const char *from, const char *to, int32_t per_rank)
{
	SCOPED(profile) struct profile *profile = NULL;
	TRY(profile_load(from, PART_ALL, &profile));
	int32_t count = 0;
	ROWS_EACH(process, &profile->processes) {
		int32_t rank = count++ / per_rank;
		SCOPED(memory) char *host = string_format("node%d", rank);
		process->host = profile_intern(profile, host);
		process->rank = rank;
	}
	return profile_save(profile, to, NULL);
}

int main(int argc, char **argv)
{
	SCOPED(error)
	struct error *err = argc == 3 || argc == 4
				    ? copy_with_ranks(argv[1], argv[2],
						      argc == 4 ? (int32_t)strtol(argv[3], NULL, 10) : 1)
				    : error_new("usage: rank_tool IN OUT [PROCESSES_PER_RANK]");
	if (err)
		fprintf(stderr, "%s\n", error_text(err));
	return err ? 1 : 0;
}
