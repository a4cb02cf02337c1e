/// Writes the key `resident` of `report --json`: the peak RSS, its division by cause, the page maps and the
/// sizes over time.
#include "query/resident.h"
#include "base/memory.h"
#include "query/uncollected.h"
#include "views/json/document.h"

enum {
	MAX_HEAPS = 8,
	TILE_COUNT = 128,
	SERIES_POINTS = 100,
};

static void write_parts(struct json_writer *json, const struct ledger *ledger)
{
	json_put_count(json, "total", ledger_total(ledger));
	for (int part = 0; part < LEDGER_PART_COUNT; part++)
		json_put_count(json, ledger_part_names[part].key, ledger->parts[part]);
	json_put_count(json, "returnable", ledger->returnable);
	json_put_count(json, "lazy_free", ledger->lazy_free);
	if (ledger->flags & LEDGER_COUNTS_COPIES)
		json_put_count(json, "copied", ledger->copied);
	else
		json_put_null(json, "copied");
	if (ledger->flags & LEDGER_COUNTS_GARBAGE)
		json_put_count(json, "garbage", ledger->garbage);
	else
		json_put_null(json, "garbage");
}

static int32_t pid_of(const struct profile *profile, const struct ledger *ledger)
{
	return profile->processes.items[ledger->process].pid;
}

static void write_page_map(struct json_writer *json, const struct profile *profile, const struct heap *heap)
{
	size_t count = TILE_COUNT;
	uint64_t tile_bytes;
	SCOPED(memory) struct tile *tiles = heap_tiles(profile, heap, &count, &tile_bytes);
	json_begin_object(json, NULL);
	json_put_integer(json, "pid", pid_of(profile, &profile->ledgers.items[heap->ledger]));
	json_put_text(json, "kind", heap_kind_names[heap->kind].key);
	json_put_count(json, "start", heap->start);
	json_put_count(json, "bytes", heap->bytes);
	json_put_count(json, "used", heap->used_bytes);
	json_put_count(json, "kept", heap->kept_bytes);
	json_put_count(json, "returnable", heap->returnable_bytes);
	json_put_count(json, "tile_bytes", tile_bytes);
	json_begin_list(json, "tiles_used");
	for (size_t i = 0; i < count; i++)
		json_put_count(json, NULL, tiles[i].used_bytes);
	json_end_list(json);
	json_begin_list(json, "tiles_kept");
	for (size_t i = 0; i < count; i++)
		json_put_count(json, NULL, tiles[i].kept_bytes);
	json_end_list(json);
	json_end_object(json);
}

static void write_ledger_sum(const struct document *document, const char *key,
			     bool (*find)(const struct query *, struct ledger_sum *))
{
	struct json_writer *json = document->json;
	const struct profile *profile = document->query->profile;
	SCOPED(ledger_sum) struct ledger_sum ledgers = { 0 };
	if (!find(document->query, &ledgers)) {
		json_put_null(json, key);
		return;
	}
	json_begin_object(json, key);
	write_parts(json, &ledgers.sum);
	if (ledgers.sum.flags & LEDGER_COUNTS_UNCOLLECTED)
		json_put_count(json, "uncollected", uncollected_in_ledgers(document->query, &ledgers));
	else
		json_put_null(json, "uncollected");
	const char *keeper = ledger_sum_keeper(profile, &ledgers).name;
	if (*keeper)
		json_put_text(json, "kept_by", keeper);
	else
		json_put_null(json, "kept_by");
	json_put_count(json, "missed", ledgers.missed_bytes);
	json_put_bool(json, "estimated", ledgers.sum.flags & LEDGER_ESTIMATED);
	json_put_bool(json, "all_blocks_known", !(ledgers.sum.flags & LEDGER_GAPS_UNKNOWN));
	json_put_time(json, "time", profile, ledgers.sum.time);
	json_begin_list(json, "processes");
	ARRAY_EACH(row, &ledgers.rows) {
		json_begin_object(json, NULL);
		json_put_integer(json, "pid", pid_of(profile, &profile->ledgers.items[*row]));
		write_parts(json, &profile->ledgers.items[*row]);
		json_end_object(json);
	}
	json_end_list(json);
	SCOPED(array) struct heap_list heaps = { 0 };
	ledger_sum_heaps(document->query, &ledgers, &heaps);
	json_begin_list(json, "heaps");
	for (size_t i = 0; i < LESSER(heaps.count, (size_t)MAX_HEAPS); i++)
		write_page_map(json, profile, heaps.items[i]);
	json_end_list(json);
	json_end_object(json);
}

static void write_series(struct json_writer *json, const struct profile *profile)
{
	SCOPED(array) struct sample_list samples = { 0 };
	resident_series(profile, SERIES_POINTS, &samples);
	json_begin_list(json, "over_time");
	ARRAY_EACH(sample, &samples) {
		json_begin_object(json, NULL);
		json_put_time(json, "time", profile, sample->time);
		json_put_count(json, "rss", sample->rss_bytes);
		json_put_count(json, "pss", sample->pss_bytes);
		json_put_count(json, "virtual", sample->virtual_bytes);
		json_put_count(json, "swap", sample->swap_bytes);
		json_put_count(json, "available", sample->available_bytes);
		json_end_object(json);
	}
	json_end_list(json);
}

static void write_own_peaks(struct json_writer *json, const struct query *query)
{
	json_begin_list(json, "processes");
	ROWS_EACH(process, &query->profile->processes) {
		if (!query->processes[process - query->profile->processes.items] ||
		    !(process->resident_peak_bytes || process->oom_killed))
			continue;
		json_begin_object(json, NULL);
		json_put_integer(json, "pid", process->pid);
		json_put_count(json, "peak", process->resident_peak_bytes);
		json_put_bool(json, "oom_killed", process->oom_killed);
		json_end_object(json);
	}
	json_end_list(json);
}

void write_resident(const struct document *document)
{
	struct json_writer *json = document->json;
	const struct query *query = document->query;
	const struct rss_summary *rss_summary = &query->profile->rss_summary;
	if (!query_has_rss(query)) {
		json_put_null(json, "resident");
		return;
	}
	json_begin_object(json, "resident");
	json_put_count(json, "peak", rss_summary->peak_bytes);
	json_put_count(json, "peak_anonymous", rss_summary->peak_anonymous_bytes);
	json_put_time(json, "peak_time", query->profile, rss_summary->peak_time);
	json_put_bool(json, "traced", rss_summary->traced);
	if (rss_summary->limit_bytes)
		json_put_count(json, "limit", rss_summary->limit_bytes);
	else
		json_put_null(json, "limit");
	json_put_count(json, "system", rss_summary->system_bytes);
	json_put_count(json, "oom_kills", rss_summary->oom_kill_count);
	write_footprint(json, query);
	write_ledger_sum(document, "at_peak", ledger_sum_at_peak);
	write_ledger_sum(document, "at_end", ledger_sum_at_end);
	if (query->window.given)
		write_ledger_sum(document, "at_moment", ledger_sum_at_window);
	write_own_peaks(json, query);
	write_series(json, query->profile);
	json_end_object(json);
}
