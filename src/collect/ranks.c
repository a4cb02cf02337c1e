#include "collect/ranks.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/rank.h"

#include <string.h>

enum {
	MAX_ENVIRONMENT_BYTES = 8 << 20
};

struct lookup {
	struct collector *collector;
	int32_t pid, rank;
};

static void enter_rank(void *argument)
{
	SCOPED(memory) struct lookup *lookup = argument;
	uint32_t row = map_get(&lookup->collector->family.row_by_pid, (uint64_t)lookup->pid);
	if (row)
		lookup->collector->profile->processes.items[row].rank = lookup->rank;
}

static void read_rank(void *argument)
{
	SCOPED(memory) struct lookup *lookup = argument;
	SCOPED(memory) char *path = string_format("/proc/%d/environ", lookup->pid), *text = NULL;
	size_t size = 0;
	error_free(file_read(path, MAX_ENVIRONMENT_BYTES, &text, &size));
	SCOPED(array) ARRAY(char *) environment = { 0 };
	for (size_t at = 0; at < size; at += strlen(text + at) + 1)
		array_add(&environment, text + at);
	array_add(&environment, NULL);
	lookup->rank = rank_in_environment(environment.items);
	struct job_queue *inbox = &lookup->collector->inbox;
	if (lookup->rank >= 0)
		job_queue_post(inbox, enter_rank, TAKE(lookup));
}

void ranks_look_up(struct collector *collector, const struct member *member)
{
	if (member->pid && !member->dead)
		worker_post(collector->monitor, read_rank,
			    memory_copy(&(struct lookup){ collector, member->pid }, sizeof(struct lookup)));
}

void ranks_pass_down(struct profile *profile)
{
	ROWS_EACH(process, &profile->processes)
		if (process->rank < 0 && process->parent)
			process->rank = profile->processes.items[process->parent].rank;
}
