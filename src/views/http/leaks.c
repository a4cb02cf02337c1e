/// Answers the web view's request `leaks`: the totals of --leaks, and the top source lines of each class of
/// leak.
#include "query/leaks.h"
#include "views/http/answer.h"
#include "views/json/document.h"

enum {
	HOLDERS = 100
};

struct error *answer_leaks(const struct answer *answer)
{
	write_leaks(&(struct document){ answer->json, answer->query, .site_limit = HOLDERS });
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
