/// Writes the sizes, lifetimes and resizing of blocks in `report --json`.
#include "views/json/block_stats.h"

static void put_classes(struct json_writer *json, const char *key, const struct amount *classes,
			void (*put_bound)(struct json_writer *json, unsigned index))
{
	json_begin_list(json, key);
	for (unsigned i = 0; i < HISTOGRAM_CLASS_COUNT; i++) {
		if (!classes[i].count)
			continue;
		json_begin_object(json, NULL);
		put_bound(json, i);
		json_put_count(json, "calls", classes[i].count);
		json_put_count(json, "bytes", classes[i].bytes);
		json_end_object(json);
	}
	json_end_list(json);
}

static void put_size_bound(struct json_writer *json, unsigned size_class)
{
	json_put_count(json, "below", size_class_floor(size_class + 1));
}

static void put_lifetime_bound(struct json_writer *json, unsigned lifetime_class)
{
	if (lifetime_class == LIFETIME_UNFREED)
		json_put_null(json, "below");
	else
		json_put_seconds(json, "below", lifetime_class_floor_ns(lifetime_class + 1));
}

void json_put_block_stats(struct json_writer *json, const struct block_stats *stats)
{
	json_begin_object(json, "blocks");
	put_classes(json, "sizes", stats->by_size, put_size_bound);
	put_classes(json, "lifetimes", stats->by_lifetime, put_lifetime_bound);
	json_put_count(json, "zero_size", stats->by_size[0].count);
	json_put_count(json, "freed_elsewhere", stats->freed_elsewhere.count);
	if (stats->estimated) {
		json_put_bool(json, "estimated", true);
	} else if (stats->resizing.count) {
		json_begin_object(json, "realloc");
		json_put_count(json, "calls", stats->resizing.count);
		json_put_count(json, "buffers", block_stats_chain_count(stats));
		json_put_count(json, "moved", stats->resizing.moved_count);
		json_put_count(json, "copied", stats->resizing.copied_bytes);
		json_put_count(json, "grown", stats->resizing.grown_bytes);
		json_end_object(json);
	}
	json_end_object(json);
}

void write_block_stats(const struct document *document)
{
	if (query_lacks(document->query, MISSING_HISTORY))
		return;
	SCOPED(memory)
	struct block_stats *stats = block_stats_of_groups(document->query, GROUP_ALL, (uint32_t[]){ 0 }, 1);
	json_put_block_stats(document->json, stats);
}
