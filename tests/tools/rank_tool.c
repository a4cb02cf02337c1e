/// Copies a profile, and makes its processes the ranks of an MPI job, each on a host of its own.
///
///	rank_tool IN OUT
#include "base/memory.h"
#include "profile/store.h"

static struct error *copy_with_ranks(const char *from, const char *to)
{
	SCOPED(profile) struct profile *profile = NULL;
	TRY(profile_load(from, PART_ALL, &profile));
	int32_t rank = 0;
	ROWS_EACH(process, &profile->processes) {
		SCOPED(memory) char *host = string_format("node%d", rank);
		process->host = profile_intern(profile, host);
		process->rank = rank++;
	}
	return profile_save(profile, to, NULL);
}

int main(int argc, char **argv)
{
	SCOPED(error)
	struct error *err =
		argc == 3 ? copy_with_ranks(argv[1], argv[2]) : error_new("usage: rank_tool IN OUT");
	if (err)
		fprintf(stderr, "%s\n", error_text(err));
	return err ? 1 : 0;
}
