/// Answers the web view's requests about resident memory: its division by cause (ledgers), and maps of the
/// heaps' pages.
#include "query/resident.h"
#include "base/memory.h"
#include "query/uncollected.h"
#include "views/http/answer.h"
#include "views/json/document.h"

#include <inttypes.h>

enum {
	MAX_HEAPS = 12,
	MAX_TILES = 2048,
	MAX_OWNERS = 8,
};

static void write_ledger_sum(const struct answer *answer, const char *key, const struct ledger_sum *ledgers)
{
	struct json_writer *json = answer->json;
	const struct profile *profile = answer->query->profile;
	json_begin_object(json, key);
	json_put_time(json, "time", profile, ledgers->sum.time);
	json_put_integer(json, "pid",
			 ledgers->sum.process ? profile->processes.items[ledgers->sum.process].pid : 0);
	json_put_count(json, "total", ledgers->total);
	json_put_count(json, "returnable", ledgers->sum.returnable);
	json_put_count(json, "copied", ledgers->sum.copied);
	json_put_count(json, "garbage", ledgers->sum.garbage);
	json_put_count(json, "uncollected", uncollected_in_doubt(answer->query, ledgers));
	json_put_count(json, "lazy_free", ledgers->sum.lazy_free);
	SCOPED(memory) char *kept_text = ledger_part_text(profile, ledgers, 1, LEDGER_KEPT);
	json_put_text(json, "kept_text", kept_text);
	json_put_bool(json, "estimated", ledgers->sum.flags & LEDGER_ESTIMATED);
	json_begin_list(json, "parts");
	for (int part = 0; part < LEDGER_PART_COUNT; part++)
		json_put_count(json, NULL, ledgers->sum.parts[part]);
	json_end_list(json);
	json_end_object(json);
}

void answer_put_rss(const struct answer *answer)
{
	struct json_writer *json = answer->json;
	const struct profile *profile = answer->query->profile;
	if (!query_has_rss(answer->query))
		return;
	json_begin_object(json, "resident");
	json_put_count(json, "peak", profile->rss_summary.peak_bytes);
	json_put_time(json, "peak_time", profile, profile->rss_summary.peak_time);
	json_put_count(json, "limit", profile->rss_summary.limit_bytes);
	write_footprint(json, answer->query);
	json_put_bool(json, "has_heaps", profile->heaps.count > 1);
	json_begin_list(json, "parts");
	for (int part = 0; part < LEDGER_PART_COUNT; part++) {
		json_begin_object(json, NULL);
		json_put_text(json, "key", ledger_part_names[part].key);
		json_put_text(json, "text", ledger_part_names[part].text);
		json_end_object(json);
	}
	json_end_list(json);
	json_end_object(json);
}

/// Every occasion on which the selected processes were measured: the peak, snapshots and the end. Also
/// the largest owners of the peak.
struct error *answer_ledgers(const struct answer *answer)
{
	const struct profile *profile = answer->query->profile;
	SCOPED(ledger_sum) struct ledger_sum peak = { 0 };
	SCOPED(ledger_sum) struct ledger_sum end = { 0 };
	if (ledger_sum_at_peak(answer->query, &peak))
		write_ledger_sum(answer, "peak", &peak);
	json_put_owners(answer->json, answer->query, MAX_OWNERS);
	if (ledger_sum_at_end(answer->query, &end))
		write_ledger_sum(answer, "end", &end);
	json_begin_object(answer->json, "moments");
	for (uint32_t i = 0; i < profile->moments.count; i++) {
		if (!moment_is_named(&profile->moments.items[i]))
			continue;
		struct query query = query_with_window(answer->query, window_between(profile, 0, i));
		SCOPED(ledger_sum) struct ledger_sum ledgers = { 0 };
		if (!ledger_sum_at_window(&query, &ledgers))
			continue;
		SCOPED(memory) char *address = moment_address(profile, i);
		write_ledger_sum(answer, address, &ledgers);
	}
	json_end_object(answer->json);
	return NULL;
}

static void write_heap_map(const struct answer *answer, const struct heap *heap)
{
	struct json_writer *json = answer->json;
	const struct profile *profile = answer->query->profile;
	size_t count = MAX_TILES;
	uint64_t tile_bytes = 0;
	SCOPED(memory) struct tile *tiles = heap_tiles(profile, heap, &count, &tile_bytes);
	SCOPED(memory) char *start = string_format("0x%" PRIx64, heap->start);
	json_begin_object(json, NULL);
	json_put_integer(json, "pid",
			 profile->processes.items[profile->ledgers.items[heap->ledger].process].pid);
	json_put_text(json, "kind", heap_kind_names[heap->kind].text);
	json_put_text(json, "start", start);
	json_put_count(json, "bytes", heap->bytes);
	json_put_count(json, "tile_bytes", tile_bytes);
	json_put_count(json, "used", heap->used_bytes);
	json_put_count(json, "kept", heap->kept_bytes);
	json_put_count(json, "returnable", heap->returnable_bytes);
	json_begin_list(json, "tiles");
	for (const struct tile *tile = tiles; tile < tiles + count; tile++) {
		json_begin_list(json, NULL);
		json_put_count(json, NULL, tile->used_bytes);
		json_put_count(json, NULL, tile->kept_bytes);
		if (tile->site) {
			json_put_count(json, NULL, tile->block_count);
			answer_put_label(answer, NULL, answer->query->stacks,
					 stacks_owner(answer->query->stacks, tile->site));
			json_put_count(json, NULL, tile->block_bytes);
			json_put_count(json, NULL, tile->pinned_bytes);
		}
		json_end_list(json);
	}
	json_end_list(json);
	json_end_object(json);
}

struct error *answer_heaps(const struct answer *answer)
{
	SCOPED(ledger_sum) struct ledger_sum ledgers = { 0 };
	SCOPED(array) struct heap_list heaps = { 0 };
	if (ledger_sum_at_window(answer->query, &ledgers))
		ledger_sum_heaps(answer->query, &ledgers, &heaps);
	json_put_count(answer->json, "omitted", heaps.count - LESSER(heaps.count, MAX_HEAPS));
	json_begin_list(answer->json, "heaps");
	for (size_t i = 0; i < LESSER(heaps.count, MAX_HEAPS); i++)
		write_heap_map(answer, heaps.items[i]);
	json_end_list(answer->json);
	return NULL;
}
