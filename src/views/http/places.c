/// The topics about the places that allocate: the top few with their callers, and a table of every metric.
#include "base/memory.h"
#include "query/heaviest.h"
#include "query/ranking.h"
#include "query/resident.h"
#include "views/http/answer.h"

enum {
	RANKED_PLACES = 8,
	TABLE_PLACES = 200, ///< For each metric.
	TABLE_PLACES_IN_FILE = 60,
};

void answer_put_ranking(const struct answer *answer, const struct query *query)
{
	struct json_writer *json = answer->json;
	SCOPED(ranking) struct ranking *ranking = ranking_new(query, RANKED_PLACES);
	const struct groups *places = ranking->places;
	answer_put_reading(answer, "total", query_reading(query, &places->total));
	answer_put_reading(answer, "rest", query_reading(query, &places->rest));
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
		answer_put_reading(answer, "figure", query_reading(query, &place->value));
		if (query_other_reading(query, &place->value, &other))
			answer_put_reading(answer, "other", other);
		if (sizes)
			answer_put_reading(answer, "asked", value_bytes(&sizes[place->row]));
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

/// One metric, by owner.
struct column {
	struct query query;
	struct value *values;
};

struct columns {
	struct column *items;
	size_t count, capacity;
};

static void drop_columns(struct columns *columns)
{
	ARRAY_EACH(column, columns)
		free(column->values);
	array_free(columns);
}

/// Whether a metric says something about the query's own stretch of time.
static bool is_comparable(const struct query *query, const struct metric *metric)
{
	if (metric == query->metric)
		return true;
	if (!query_supports(query, metric))
		return false;
	if (!query->window.given)
		return metric != &metric_live;
	return metric == &metric_peak || metric->traits & METRIC_WINDOW;
}

struct error *answer_sites(const struct answer *answer)
{
	struct json_writer *json = answer->json;
	const struct query *query = answer->query;
	uint32_t label_count = (uint32_t)query->stacks->labels.count;
	SCOPED(columns) struct columns columns = { 0 };
	SCOPED(memory) bool *listed = NEW_ARRAY(bool, label_count);
	SCOPED(memory) bool *weighty = NEW_ARRAY(bool, label_count);
	json_begin_list(json, "columns");
	for (size_t i = 0; i < metric_count; i++) {
		if (!is_comparable(query, metrics[i]))
			continue;
		struct column column = { query_with_metric(query, metrics[i]) };
		column.values = groups_values(&column.query, GROUP_OWNER);
		array_add(&columns, column);

		SCOPED(array) struct weighed_list top = { 0 };
		struct value total = { 0 };
		for (uint32_t label = 0; label < label_count; label++) {
			uint64_t weight = query_weight(&column.query, column.values[label].amount);
			value_add(&total, &column.values[label]);
			weighty[label] |= weight > 0;
			if (weight)
				array_add(&top, { weight, label });
		}
		keep_heaviest(&top, answer->for_file ? TABLE_PLACES_IN_FILE : TABLE_PLACES);
		ARRAY_EACH(place, &top)
			listed[place->row] = true;
		json_begin_object(json, NULL);
		json_put_text(json, "metric", metrics[i]->name);
		answer_put_reading(answer, "total", query_reading(&column.query, &total));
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
			answer_put_reading(answer, NULL,
					   query_reading(&column->query, &column->values[label]));
		json_end_list(json);
		json_end_object(json);
	}
	json_end_list(json);
	json_put_count(json, "omitted", omitted_count);
	return NULL;
}
