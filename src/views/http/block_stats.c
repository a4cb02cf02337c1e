/// Answers the web view's requests for block sizes against lifetimes, and for growth by realloc.
#include "query/block_stats.h"
#include "base/memory.h"
#include "views/http/answer.h"

#include <string.h>

enum {
	SHAPED_PLACES = 15, ///< By calls, and as many again by bytes.
	RESIZING_PLACES = 200,
};

static void write_classes(struct json_writer *json, const char *key, const struct amount *classes)
{
	json_begin_list(json, key);
	for (unsigned i = 0; i < HISTOGRAM_CLASS_COUNT; i++) {
		if (!classes[i].count)
			continue;
		json_begin_list(json, NULL);
		json_put_count(json, NULL, i);
		json_put_count(json, NULL, classes[i].count);
		json_put_count(json, NULL, classes[i].bytes);
		json_end_list(json);
	}
	json_end_list(json);
}

/// Those of each of the rows, or with GROUP_ALL of everything.
static void write_grid(const struct answer *answer, enum grouping grouping, const uint32_t *rows,
		       size_t count)
{
	struct json_writer *json = answer->json;
	SCOPED(memory)
	struct block_stats *stats = block_stats_of_groups(answer->query, grouping, rows, count);
	SCOPED(memory)
	struct size_lifetime_grid *grids = size_lifetime_grids(answer->query, grouping, rows, count);
	for (size_t i = 0; i < count; i++) {
		json_begin_object(json, NULL);
		answer_put_label(answer, "label", answer->query->stacks, rows[i]);
		json_put_bool(json, "estimated", stats[i].estimated);
		json_put_count(json, "calls", stats[i].all.count);
		json_put_count(json, "bytes", stats[i].all.bytes);
		json_put_count(json, "freed_elsewhere", stats[i].freed_elsewhere.count);
		json_put_count(json, "median_size", block_stats_median(stats[i].by_size));
		json_put_count(json, "median_lifetime", block_stats_median(stats[i].by_lifetime));
		write_classes(json, "sizes", stats[i].by_size);
		write_classes(json, "lifetimes", stats[i].by_lifetime);
		json_begin_object(json, "grid");
		for (unsigned size_class = 0; size_class < HISTOGRAM_CLASS_COUNT; size_class++) {
			if (!stats[i].by_size[size_class].count)
				continue;
			SCOPED(memory) char *key = string_format("%u", size_class);
			write_classes(json, key, grids[i].cells[size_class]);
		}
		json_end_object(json);
		json_end_object(json);
	}
}

struct error *answer_size_lifetime(const struct answer *answer)
{
	const struct metric *const orders[] = { &metric_calls, &metric_bytes };
	SCOPED(array) struct label_list places = { 0 };
	SCOPED(map) struct map listed = { 0 };
	for (size_t i = 0; i < LENGTH(orders); i++) {
		struct query query = query_with_metric(answer->query, orders[i]);
		query.window = window_whole(query.profile);
		SCOPED(groups) struct groups *groups = groups_new(&query, GROUP_OWNER, SHAPED_PLACES);
		ARRAY_EACH(group, &groups->top)
			if (!map_get(&listed, group->row))
				map_put(&listed, group->row, 1 + (uint32_t)array_add(&places, group->row));
	}
	json_put_seconds(answer->json, "shortest_lifetime", lifetime_class_floor_ns(1));
	json_put_count(answer->json, "unfreed_class", LIFETIME_UNFREED);
	json_begin_list(answer->json, "places");
	write_grid(answer, GROUP_ALL, (const uint32_t[]){ 0 }, 1);
	write_grid(answer, GROUP_OWNER, places.items, places.count);
	json_end_list(answer->json);
	return NULL;
}

struct error *answer_growth(const struct answer *answer)
{
	struct json_writer *json = answer->json;
	const struct query *query = answer->query;
	if (query->has_estimates)
		return error_new(
			"samples seldom hold both ends of a realloc; record without --sample to see growth");
	SCOPED(memory) struct resizing_totals *totals = resizing_of_groups(query, GROUP_OWNER);
	SCOPED(array) struct weighted_rows top = { 0 };
	for (uint32_t row = 0; row < group_count(query, GROUP_OWNER); row++)
		if (totals[row].count)
			array_add(&top, { totals[row].count, row });
	json_put_count(json, "omitted", keep_heaviest(&top, RESIZING_PLACES));
	SCOPED(array) struct label_list places = { 0 };
	ARRAY_EACH(place, &top)
		array_add(&places, place->row);
	// A line of a script also allocates much that is never resized.
	SCOPED(memory) bool *resizes = resizing_sites(query->profile);
	struct query resizing = *query;
	memset(&resizing.sites, 0, sizeof resizing.sites);
	ARRAY_EACH(site, &query->sites)
		if (resizes[*site])
			array_add(&resizing.sites, *site);
	SCOPED(memory)
	struct block_stats *stats = block_stats_of_groups(&resizing, GROUP_OWNER, places.items, places.count);
	array_free(&resizing.sites);
	SCOPED(memory) uint32_t *origins = resizing_origins(query);

	json_begin_list(json, "places");
	for (size_t i = 0; i < places.count; i++) {
		json_begin_object(json, NULL);
		answer_put_label(answer, "label", query->stacks, places.items[i]);
		answer_put_label(answer, "origin", query->stacks, origins[places.items[i]]);
		json_put_count(json, "calls", stats[i].resizing.count);
		json_put_count(json, "buffers", block_stats_chain_count(&stats[i]));
		json_put_count(json, "moved", stats[i].resizing.moved_count);
		json_put_count(json, "copied", stats[i].resizing.copied_bytes);
		json_put_count(json, "grown", stats[i].resizing.grown_bytes);
		write_classes(json, "sizes", stats[i].by_size);
		json_end_object(json);
	}
	json_end_list(json);
	return NULL;
}
