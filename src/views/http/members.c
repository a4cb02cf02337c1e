/// Answers the web view's request `members`: the chosen metric for each process, thread, context and rank.
/// Each list has the rows of the section of `report --json` with the same name, in their order.
#include "base/memory.h"
#include "query/ranks.h"
#include "views/http/answer.h"

/// `listed` is by row, or NULL for all rows.
static void list_figures(const struct answer *answer, const char *key, enum grouping grouping,
			 const bool *listed)
{
	const struct query *query = answer->query;
	SCOPED(memory) struct value *values = groups_values(query, grouping);
	json_begin_list(answer->json, key);
	for (size_t row = 1; row < group_count(query, grouping); row++)
		if (!listed || listed[row])
			json_put_reading_pair(answer->json, NULL, query_reading(query, &values[row]));
	json_end_list(answer->json);
}

struct error *answer_members(const struct answer *answer)
{
	const struct query *query = answer->query;
	list_figures(answer, "processes", GROUP_PROCESS, query->processes);
	list_figures(answer, "threads", GROUP_THREAD, query->threads);
	list_figures(answer, "contexts", GROUP_CONTEXT, NULL);

	SCOPED(ranks) struct ranks *ranks = ranks_new(query);
	SCOPED(memory) struct value *values = ranks->list.count ? groups_values(query, GROUP_PROCESS) : NULL;
	json_begin_list(answer->json, "ranks");
	ARRAY_EACH(rank, &ranks->list) {
		struct value value = rank_value(rank, values);
		json_put_reading_pair(answer->json, NULL, query_reading(query, &value));
	}
	json_end_list(answer->json);
	return NULL;
}
