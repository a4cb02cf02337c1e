/// Writes the key `sites` of `report --json`: the largest stacks, each with every metric.
#include "query/columns.h"
#include "query/listing.h"
#include "views/json/block_stats.h"
#include "views/json/document.h"

enum {
	STATS_AT_ONCE = 8192
};

void json_put_label(struct json_writer *json, const char *key, const struct label *label)
{
	json_begin_object(json, key);
	json_put_text(json, "function", label->name);
	if (*label->file)
		json_put_text(json, "file", label->file);
	if (label->line)
		json_put_count(json, "line", label->line);
	if (*label->module)
		json_put_text(json, "module", label->module);
	json_end_object(json);
}

void write_sites(const struct document *document)
{
	struct json_writer *json = document->json;
	const struct stacks *stacks = document->query->stacks;
	SCOPED(listing) struct listing *listing = listing_new(document->query, document->site_limit);
	SCOPED(metric_columns) struct metric_columns columns = metric_columns_all(document->query, false);
	SCOPED(array) struct label_list labels = { 0 };
	SCOPED(memory) struct block_stats *stats = NULL;
	json_put_count(json, "sites_omitted", listing->omitted_count);
	json_begin_list(json, "sites");
	for (size_t i = 0; i < listing->stacks.count && !ferror(json->out); i++) {
		uint32_t node = listing->stacks.items[i].row;
		json_begin_object(json, NULL);
		json_put_label(
			json, "place",
			stacks_label(stacks, stacks_innermost(stacks, stacks_end(stacks, node, true))));
		ARRAY_EACH(column, &columns) {
			struct value value = listing_value(listing, &column->query, node);
			json_put_metric(json, &column->query, &value);
		}
		if (i % STATS_AT_ONCE == 0) {
			free(stats);
			stats = block_stats_of_listing(document->query, listing, i,
						       LESSER(listing->stacks.count - i, STATS_AT_ONCE));
		}
		if (!query_lacks(document->query, MISSING_HISTORY))
			json_put_block_stats(json, &stats[i % STATS_AT_ONCE]);
		stacks_expand(stacks, stacks_end(stacks, node, false), &labels);
		json_begin_list(json, "stack");
		ARRAY_EACH(label, &labels)
			json_put_label(json, NULL, stacks_label(stacks, *label));
		json_end_list(json);
		json_end_object(json);
	}
	json_end_list(json);
}
