/// Adds up a query's metric by process, thread, context or source line.
#include "query/groups.h"

#include "base/memory.h"
#include "query/heaviest.h"

#include <string.h>

size_t group_count(const struct query *query, enum grouping grouping)
{
	switch (grouping) {
	case GROUP_PROCESS:
		return query->profile->processes.count;
	case GROUP_THREAD:
		return query->profile->threads.count;
	case GROUP_CONTEXT:
		return query->profile->contexts.count;
	case GROUP_OWNER:
		return query->stacks->labels.count;
	default:
		return 1;
	}
}

uint32_t group_of(const struct query *query, enum grouping grouping, uint32_t row)
{
	const struct site *site = &query->profile->sites.items[row];
	switch (grouping) {
	case GROUP_PROCESS:
		return query->profile->threads.items[site->thread].process;
	case GROUP_THREAD:
		return site->thread;
	case GROUP_CONTEXT:
		return site->context;
	case GROUP_OWNER:
		return stacks_owner(query->stacks, row);
	default:
		return 0;
	}
}

struct value *groups_values(const struct query *query, enum grouping grouping)
{
	struct value *values = NEW_ARRAY(struct value, group_count(query, grouping));
	bool doubtful = query_has_uncertainty(query);
	// Few sites hold anything at any one moment, and finding the group costs more than asking.
	ARRAY_EACH(site, &query->sites) {
		struct amount amount = query->metric->measure(query, *site);
		if (!amount.count && !amount.bytes && !doubtful)
			continue;
		struct value *sum = &values[group_of(query, grouping, *site)];
		amount_add(&sum->amount, amount);
		if (doubtful)
			query_add_uncertainty(query, *site, amount, sum);
	}
	return values;
}

struct groups *groups_new(const struct query *query, enum grouping grouping, size_t limit)
{
	SCOPED(memory) struct value *values = groups_values(query, grouping);
	SCOPED(array) struct weighted_rows rows = { 0 };
	struct groups *groups = NEW(struct groups);
	size_t count = group_count(query, grouping);
	for (uint32_t row = 0; row < count; row++) {
		uint64_t weight = query_weight(query, values[row].amount);
		if (weight)
			array_add(&rows, { weight, row });
	}
	groups->rest_count = keep_heaviest(&rows, limit);

	ARRAY_EACH(row, &rows) {
		array_add(&groups->top, { row->row, values[row->row] });
		value_add(&groups->total, &values[row->row]);
		values[row->row] = (struct value){ 0 };
	}
	for (size_t row = 0; row < count; row++)
		value_add(&groups->rest, &values[row]);
	value_add(&groups->total, &groups->rest);
	return groups;
}

void groups_free(struct groups *groups)
{
	if (groups)
		array_free(&groups->top);
	free(groups);
}

struct reading recorded_bytes(const struct query *query, uint64_t bytes)
{
	uint64_t sample_bytes = query->resource == RESOURCE_HEAP ? query->profile->run.sample_bytes : 0;
	struct value value = { .amount.bytes = bytes,
			       .bytes_uncertainty.variance = (double)bytes * (double)sample_bytes,
			       .estimated = sample_bytes > 0 };
	struct reading reading = value_bytes(&value);
	reading.is_bytes = query->profile->resources.items[query->resource].sized;
	return reading;
}

struct reading resource_peak(const struct query *query)
{
	return recorded_bytes(query, query->profile->resources.items[query->resource].peak_bytes);
}

bool has_threaded_process(const struct query *query)
{
	const struct profile *profile = query->profile;
	SCOPED(memory) bool *seen = NEW_ARRAY(bool, profile->processes.count);
	for (size_t row = 1; row < profile->threads.count; row++) {
		uint32_t process = profile->threads.items[row].process;
		if (query->threads[row] && seen[process])
			return true;
		seen[process] |= query->threads[row];
	}
	return false;
}

struct reading groups_sum_of_peaks(const struct query *query)
{
	uint64_t bytes = 0;
	for (size_t row = 1; row < query->profile->processes.count; row++)
		if (query->processes[row])
			bytes += query->profile->processes.items[row].peak_bytes;
	return recorded_bytes(query, bytes);
}

char *process_name(const struct profile *profile, uint32_t row)
{
	const struct process *process = &profile->processes.items[row];
	const char *command = profile_text(profile, process->command);
	bool quoted = *command == '\'';
	SCOPED(memory)
	char *word = string_copy_n(command + quoted, strcspn(command + quoted, quoted ? "'" : " "));
	return string_copy(basename(*word ? word : profile_text(profile, process->executable)));
}

char *context_path(const struct profile *profile, uint32_t context)
{
	const struct context *contexts = profile->contexts.items;
	size_t size = 0;
	for (uint32_t row = context; row; row = contexts[row].parent)
		size += strlen(profile_text(profile, contexts[row].name)) + 1;

	char *path = NEW_ARRAY(char, size + 1);
	for (uint32_t row = context; row; row = contexts[row].parent) {
		const char *name = profile_text(profile, contexts[row].name);
		size -= strlen(name) + 1;
		*stpcpy(path + size, name) = row == context ? '\0' : '/';
	}
	return path;
}
