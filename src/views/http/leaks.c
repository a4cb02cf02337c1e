/// Answers the web view's requests `leaks`, for the totals of --leaks and the top source lines of each class
/// of leak, and `leftovers`, for what was left of a tracked resource.
#include "query/leaks.h"
#include "query/unreleased.h"
#include "views/http/answer.h"
#include "views/json/document.h"

enum {
	HOLDERS = 100
};

/// For each of the `holders`, the line that allocated most of what it holds.
static void list_holder_places(const struct answer *answer)
{
	SCOPED(holder_totals) struct holder_totals *holders = holder_totals_new(answer->query);
	json_begin_list(answer->json, "holder_places");
	for (size_t i = 0; i < LESSER(holders->all.count, HOLDERS); i++)
		answer_put_label(answer, NULL, answer->query->stacks, holders->all.items[i].place);
	json_end_list(answer->json);
}

struct error *answer_leaks(const struct answer *answer)
{
	write_leaks(&(struct document){ answer->json, answer->query, .site_limit = HOLDERS });
	if (query_supports(answer->query, &metric_lost))
		list_holder_places(answer);
	json_begin_list(answer->json, "classes");
	for (int i = 0; i < LEAK_CLASS_COUNT && query_supports(answer->query, &metric_lost); i++) {
		struct query query = query_with_metric(answer->query, &leak_class_metrics[i]);
		json_begin_object(answer->json, NULL);
		json_put_text(answer->json, "key", query.metric->name);
		json_put_text(answer->json, "heading", query.metric->heading);
		answer_put_ranking(answer, &query);
		json_end_object(answer->json);
	}
	json_end_list(answer->json);
	return NULL;
}

/// The report's section, and in `places` the line that made each of its rows, or 0.
struct error *answer_leftovers(const struct answer *answer)
{
	const struct query *query = answer->query;
	write_unreleased(&(struct document){ answer->json, query });
	SCOPED(unreleased_rows) struct unreleased_rows left = unreleased_select(query);
	json_begin_list(answer->json, "places");
	ARRAY_EACH(row, &left.rows)
		answer_put_label(answer, NULL, query->stacks,
				 (*row)->site ? stacks_owner(query->stacks, (*row)->site) : LABEL_NONE);
	json_end_list(answer->json);
	return NULL;
}
