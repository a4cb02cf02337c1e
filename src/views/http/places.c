/// Answers the web view's requests for the source lines that allocate: the top few with their callers, and a
/// table of every metric.
#include "base/memory.h"
#include "query/columns.h"
#include "query/heaviest.h"
#include "query/ranking.h"
#include "query/resident.h"
#include "views/http/answer.h"

enum {
	RANKED_PLACES = 8,
	LEAST_RANKED_PLACES = 3,
	TABLE_PLACES = 200, ///< For each metric.
	TABLE_PLACES_IN_FILE = 60,
};

/// Moves the places under half a percent to the rest, which leaves room on the first screen.
static void join_small_places(const struct query *query, struct groups *places)
{
	uint64_t least = query_weight(query, places->total.amount) / 200;
	for (; places->top.count > LEAST_RANKED_PLACES; places->top.count--, places->rest_count++) {
		const struct value *last = &places->top.items[places->top.count - 1].value;
		if (query_weight(query, last->amount) >= least)
			break;
		value_add(&places->rest, last);
	}
}

void answer_put_ranking(const struct answer *answer, const struct query *query)
{
	struct json_writer *json = answer->json;
	SCOPED(ranking) struct ranking *ranking = ranking_new(query, RANKED_PLACES);
	struct groups *places = ranking->places;
	join_small_places(query, places);
	json_put_reading_pair(answer->json, "total", query_reading(query, &places->total));
	json_put_reading_pair(answer->json, "rest", query_reading(query, &places->rest));
	json_put_count(json, "rest_count", places->rest_count);
	// The full size of the blocks that these two metrics are about.
	struct query sized = query_with_metric(query, query->metric == &metric_resident ? &metric_asked
						      : query->metric == &metric_pinned ? &metric_pinning
											: NULL);
	SCOPED(memory) struct value *sizes = sized.metric ? groups_values(&sized, GROUP_OWNER) : NULL;
	json_begin_list(json, "places");
	for (size_t i = 0; i < places->top.count; i++) {
		const struct group *place = &places->top.items[i];
		struct reading other;
		json_begin_object(json, NULL);
		answer_put_label(answer, "label", query->stacks, place->row);
		json_put_reading_pair(answer->json, "figure", query_reading(query, &place->value));
		if (query_other_reading(query, &place->value, &other))
			json_put_reading_pair(answer->json, "other", other);
		if (sizes)
			json_put_reading_pair(answer->json, "asked", value_bytes(&sizes[place->row]));
		json_begin_list(json, "via");
		for (size_t level = 0; level < RANKING_CALLERS && ranking->callers[i].labels[level]; level++)
			answer_put_label(answer, NULL, query->stacks, ranking->callers[i].labels[level]);
		json_end_list(json);
		json_end_object(json);
	}
	json_end_list(json);
}

struct error *answer_ranking(const struct answer *answer)
{
	answer_put_ranking(answer, answer->query);
	return NULL;
}

/// Whether `metric` says something of its own about the query's stretch of time.
static bool is_comparable(const struct query *query, const struct metric *metric)
{
	// Without a moment, what is live is what is unfreed.
	return query->window.given ? metric == &metric_peak || metric->traits & METRIC_WINDOW
				   : metric != &metric_live;
}

struct error *answer_sites(const struct answer *answer)
{
	struct json_writer *json = answer->json;
	const struct query *query = answer->query;
	uint32_t label_count = (uint32_t)query->stacks->labels.count;
	SCOPED(metric_columns) struct metric_columns columns = { 0 };
	for (size_t i = 0; i < metric_count; i++)
		if (metrics[i] == query->metric || is_comparable(query, metrics[i]))
			metric_columns_add(&columns, query, metrics[i]);
	metric_columns_sum(&columns, GROUP_OWNER);
	SCOPED(memory) bool *listed = NEW_ARRAY(bool, label_count);
	SCOPED(memory) bool *weighty = NEW_ARRAY(bool, label_count);
	json_begin_list(json, "columns");
	ARRAY_EACH(column, &columns) {
		SCOPED(array) struct weighted_rows top = { 0 };
		struct value total = { 0 };
		for (uint32_t label = 0; label < label_count; label++) {
			uint64_t weight = query_weight(&column->query, column->values[label].amount);
			value_add(&total, &column->values[label]);
			weighty[label] |= weight > 0;
			if (weight)
				array_add(&top, { weight, label });
		}
		keep_heaviest(&top, answer->for_file ? TABLE_PLACES_IN_FILE : TABLE_PLACES);
		ARRAY_EACH(place, &top)
			listed[place->row] = true;
		json_begin_object(json, NULL);
		json_put_text(json, "metric", column->query.metric->name);
		json_put_reading_pair(answer->json, "total", query_reading(&column->query, &total));
		json_end_object(json);
	}
	json_end_list(json);

	size_t omitted_count = 0;
	json_begin_list(json, "places");
	for (uint32_t label = 0; label < label_count; label++) {
		omitted_count += weighty[label] && !listed[label];
		if (!listed[label])
			continue;
		json_begin_object(json, NULL);
		answer_put_label(answer, "label", query->stacks, label);
		json_begin_list(json, "figures");
		ARRAY_EACH(column, &columns)
			json_put_reading_pair(answer->json, NULL,
					      query_reading(&column->query, &column->values[label]));
		json_end_list(json);
		json_end_object(json);
	}
	json_end_list(json);
	json_put_count(json, "omitted", omitted_count);
	return NULL;
}
