/// Adds up a query by MPI rank and by host.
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

static int compare_figures(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

struct spread spread_of(uint64_t *figures, size_t count)
{
	size_t largest = 0;
	for (size_t i = 0; i < count; i++)
		largest = figures[i] > figures[largest] ? i : largest;
	qsort(figures, count, sizeof *figures, compare_figures);
	return (struct spread){ figures[0], figures[(count - 1) / 2], figures[count - 1], largest };
}

struct spread *ranks_spreads(const struct ranks *ranks, const struct query *query,
			     const struct groups *places)
{
	size_t rank_count = ranks->list.count;
	SCOPED(map) struct map lines = { 0 }, columns = { 0 };
	for (uint32_t i = 0; i < places->top.count; i++)
		map_put(&lines, places->top.items[i].row, i + 1);
	for (uint32_t i = 0; i < rank_count; i++)
		ARRAY_EACH(process, &ranks->list.items[i].processes)
			map_put(&columns, *process, i + 1);

	SCOPED(memory) uint64_t *figures = NEW_ARRAY(uint64_t, places->top.count * rank_count);
	ARRAY_EACH(site, &query->sites) {
		uint32_t line = map_get(&lines, group_of(query, GROUP_OWNER, *site));
		uint32_t column = map_get(&columns, group_of(query, GROUP_PROCESS, *site));
		if (line && column)
			figures[(line - 1) * rank_count + column - 1] += query_site_weight(query, *site);
	}
	struct spread *spreads = NEW_ARRAY(struct spread, places->top.count);
	for (size_t i = 0; i < places->top.count; i++)
		spreads[i] = spread_of(figures + i * rank_count, rank_count);
	return spreads;
}

static int compare_hosts(const void *left, const void *right)
{
	const struct host *a = left, *b = right;
	return a->weight != b->weight ? COMPARE(b->weight, a->weight) : COMPARE(a->name, b->name);
}

struct hosts *hosts_new(const struct query *query, size_t limit)
{
	struct hosts *hosts = NEW(struct hosts);
	SCOPED(memory) struct value *values = groups_values(query, GROUP_PROCESS);
	SCOPED(map) struct map places = { 0 };
	for (uint32_t row = 1; row < query->profile->processes.count; row++) {
		text_id name = query->profile->processes.items[row].host;
		if (!query->processes[row])
			continue;
		if (!map_get(&places, name))
			map_put(&places, name, (uint32_t)array_add(&hosts->list, { name }) + 1);
		struct host *host = &hosts->list.items[map_get(&places, name) - 1];
		value_add(&host->value, &values[row]);
		host->weight = query_weight(query, host->value.amount);
	}
	array_sort(&hosts->list, compare_hosts);
	hosts->omitted_count = hosts->list.count - LESSER(hosts->list.count, limit);
	hosts->list.count -= hosts->omitted_count;
	return hosts;
}

void hosts_free(struct hosts *hosts)
{
	if (hosts)
		array_free(&hosts->list);
	free(hosts);
}
