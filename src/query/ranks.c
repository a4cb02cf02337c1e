#include "query/ranks.h"

#include "base/memory.h"

static int compare_ranks(const void *a, const void *b)
{
	return COMPARE(((const struct rank *)a)->number, ((const struct rank *)b)->number);
}

struct ranks *ranks_new(const struct query *query)
{
	const struct profile *profile = query->profile;
	struct ranks *ranks = NEW(struct ranks);
	SCOPED(map) struct map places = { 0 };
	for (uint32_t row = 1; row < profile->processes.count; row++) {
		const struct process *process = &profile->processes.items[row];
		if (process->rank < 0 || !query->processes[row])
			continue;
		if (!map_get(&places, (uint64_t)process->rank))
			map_put(&places, (uint64_t)process->rank,
				(uint32_t)array_add(&ranks->list, { process->rank, process->host }) + 1);
		struct rank *rank = &ranks->list.items[map_get(&places, (uint64_t)process->rank) - 1];
		rank->heap_peak_bytes += process->peak_bytes;
		rank->resident_peak_bytes += process->resident_peak_bytes;
		array_add(&rank->processes, row);
	}
	array_sort(&ranks->list, compare_ranks);
	return ranks;
}

void ranks_free(struct ranks *ranks)
{
	if (!ranks)
		return;
	ARRAY_EACH(rank, &ranks->list)
		array_free(&rank->processes);
	array_free(&ranks->list);
	free(ranks);
}

struct value rank_value(const struct rank *rank, const struct value *by_process)
{
	struct value sum = { 0 };
	ARRAY_EACH(process, &rank->processes)
		value_add(&sum, &by_process[*process]);
	return sum;
}
