/// Queries about resident memory: its division by cause, by site and by page.
#include "query/resident.h"

#include "base/memory.h"
#include "profile/allocators.h"
#include "profile/mappings.h"
#include "query/groups.h"

#include <string.h>

const struct part_name ledger_part_names[LEDGER_PART_COUNT] = {
	[LEDGER_LIVE] = { "live", "data in use" },
	[LEDGER_OVERHEAD] = { "overhead", "malloc overhead" },
	[LEDGER_KEPT] = { "kept", "freed, kept by malloc" },
	[LEDGER_RUNTIME_SLACK] = { "runtime_slack", "unused in the runtime's pools" },
	[LEDGER_MAPPINGS] = { "mappings", "mapped without malloc" },
	[LEDGER_STACKS] = { "stacks", "stacks" },
	[LEDGER_GLOBALS] = { "globals", "global variables" },
	[LEDGER_FILES] = { "files", "code and mapped files" },
	[LEDGER_SHARED] = { "shared", "shared memory" },
	[LEDGER_UNEXPLAINED] = { "unexplained", "unexplained" },
};

const struct part_name heap_kind_names[HEAP_OTHER + 1] = {
	[HEAP_MAIN] = { "main", "main heap" },
	[HEAP_ARENA] = { "arena", "thread arena" },
	[HEAP_OTHER] = { "other", "allocator's mapping" },
};

/// An occasion, and for OCCASION_MOMENT its time.
struct visit {
	enum occasion occasion;
	uint64_t time;
};

static struct visit visit_of(const struct query *query, enum occasion unsaid)
{
	const struct window *window = &query->window;
	if (!window->given)
		return (struct visit){ unsaid };
	if (window->to.is_peak)
		return (struct visit){ OCCASION_PEAK };
	if (window->to.moment == query->profile->moments.count - 1)
		return (struct visit){ OCCASION_END };
	return (struct visit){ OCCASION_MOMENT, query->profile->moments.items[window->to.moment].time };
}

static bool is_of_visit(const struct ledger *ledger, struct visit visit)
{
	return ledger->occasion == visit.occasion &&
	       (visit.occasion != OCCASION_MOMENT || ledger->time == visit.time);
}

static int compare_rows(const void *a, const void *b, void *ledgers)
{
	uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
	int order = COMPARE(ledger_total((struct ledger *)ledgers + right),
			    ledger_total((struct ledger *)ledgers + left));
	return order ? order : COMPARE(left, right);
}

static bool ledger_sum_of(const struct query *query, struct visit visit, struct ledger_sum *out)
{
	const struct profile *profile = query->profile;
	*out = (struct ledger_sum){ 0 };
	ROWS_EACH(ledger, &profile->ledgers)
		if (is_of_visit(ledger, visit) && query->processes[ledger->process])
			array_add(&out->rows, (uint32_t)(ledger - profile->ledgers.items));
	if (!out->rows.count)
		return false;
	qsort_r(out->rows.items, out->rows.count, sizeof *out->rows.items, compare_rows,
		profile->ledgers.items);
	if (visit.occasion == OCCASION_END)
		out->rows.count = 1;

	out->sum = profile->ledgers.items[out->rows.items[0]];
	for (size_t i = 1; i < out->rows.count; i++) {
		const struct ledger *ledger = &profile->ledgers.items[out->rows.items[i]];
		for (int part = 0; part < LEDGER_PART_COUNT; part++)
			out->sum.parts[part] += ledger->parts[part];
		out->sum.returnable += ledger->returnable;
		out->sum.lazy_free += ledger->lazy_free;
		out->sum.copied += ledger->copied;
		out->sum.garbage += ledger->garbage;
		out->sum.flags |= ledger->flags;
		out->sum.process = 0;
	}
	out->total = ledger_total(&out->sum);
	return true;
}

bool ledger_sum_at_peak(const struct query *query, struct ledger_sum *out)
{
	if (!ledger_sum_of(query, (struct visit){ OCCASION_PEAK }, out))
		return false;
	// Bytes that came and went between two measurements belong to no known process, so only the
	// unfiltered sum has them.
	for (size_t row = 1; row < query->profile->processes.count; row++)
		if (!query->processes[row])
			return true;
	uint64_t peak_bytes = query->profile->rss_summary.peak_bytes;
	out->missed_bytes = peak_bytes - LESSER(out->total, peak_bytes);
	out->sum.unexplained += out->missed_bytes;
	out->total += out->missed_bytes;
	return true;
}

bool ledger_sum_at_end(const struct query *query, struct ledger_sum *out)
{
	return ledger_sum_of(query, (struct visit){ OCCASION_END }, out);
}

bool ledger_sum_at_window(const struct query *query, struct ledger_sum *out)
{
	struct visit visit = visit_of(query, OCCASION_PEAK);
	return visit.occasion == OCCASION_PEAK ? ledger_sum_at_peak(query, out)
					       : ledger_sum_of(query, visit, out);
}

bool ledger_sum_at_latest(const struct query *query, struct ledger_sum *out)
{
	struct visit visit = { OCCASION_MOMENT };
	ROWS_EACH(ledger, &query->profile->ledgers)
		if (ledger->occasion == OCCASION_MOMENT)
			visit.time = GREATER(visit.time, ledger->time);
	return ledger_sum_of(query, visit, out);
}

void drop_ledger_sum(struct ledger_sum *ledgers)
{
	array_free(&ledgers->rows);
}

struct keeper ledger_sum_keeper(const struct profile *profile, const struct ledger_sum *ledgers)
{
	SCOPED(memory) bool *wanted = NEW_ARRAY(bool, profile->ledgers.count);
	ARRAY_EACH(row, &ledgers->rows)
		wanted[*row] = true;
	SCOPED(array) ARRAY(struct keeper) keepers = { 0 };
	SCOPED(map) struct map rows = { 0 };
	struct keeper most = { "" };
	ARRAY_EACH(item, &profile->ledger_items) {
		if (item->part != LEDGER_KEPT || !wanted[item->ledger])
			continue;
		if (!map_get(&rows, item->name))
			map_put(&rows, item->name,
				(uint32_t)array_add(&keepers, { profile_text(profile, item->name) }) + 1);
		struct keeper *keeper = &keepers.items[map_get(&rows, item->name) - 1];
		keeper->kept_bytes += item->bytes;
		keeper->unused_bytes += item->unused_bytes;
		most = keeper->kept_bytes > most.kept_bytes ? *keeper : most;
	}
	return most;
}

char *ledger_part_text(const struct profile *profile, const struct ledger_sum *sums, size_t count,
		       enum ledger_part part)
{
	for (size_t i = 0; part == LEDGER_RUNTIME_SLACK && i < count; i++)
		if (sums[i].sum.garbage > sums[i].sum.runtime_slack / 2)
			return string_copy("garbage, and unused in pools");
	struct keeper most = { "" };
	for (size_t i = 0; part == LEDGER_KEPT && i < count; i++) {
		struct keeper keeper = ledger_sum_keeper(profile, &sums[i]);
		most = keeper.kept_bytes > most.kept_bytes ? keeper : most;
	}
	if (!*most.name || strcmp(most.name, ALLOCATOR_GLIBC) == 0)
		return string_copy(ledger_part_names[part].text);
	return string_format("freed, kept by %s", most.name);
}

static struct site_rss site_rss_of(const struct query *query, uint32_t site, enum occasion unsaid)
{
	const struct profile *profile = query->profile;
	struct site_rss sum = { 0 };
	struct site_rss_span rows = analysis_site_rss(query->analysis, site);
	for (const struct site_rss *row = rows.first; row != rows.end; row++)
		if (is_of_visit(&profile->ledgers.items[row->ledger], visit_of(query, unsaid)))
			site_rss_add(&sum, row);
	return sum;
}

static struct amount measure_resident(const struct query *query, uint32_t site)
{
	struct site_rss site_rss = site_rss_of(query, site, OCCASION_PEAK);
	return (struct amount){ site_rss.asked.count, site_rss.resident_bytes };
}

static struct amount measure_asked(const struct query *query, uint32_t site)
{
	return site_rss_of(query, site, OCCASION_PEAK).asked;
}

static struct amount measure_pinned(const struct query *query, uint32_t site)
{
	return site_rss_of(query, site, OCCASION_END).pinned;
}

static struct amount measure_pinning(const struct query *query, uint32_t site)
{
	struct site_rss site_rss = site_rss_of(query, site, OCCASION_END);
	return (struct amount){ site_rss.pinned.count, site_rss.pinning_bytes };
}

static struct amount measure_copied(const struct query *query, uint32_t site)
{
	return (struct amount){ 0, site_rss_of(query, site, OCCASION_PEAK).copied_bytes };
}

/// Fails unless some ledger of the moment lacks the `unwanted` flags.
static struct error *check_measured(const struct query *query, enum occasion unsaid, unsigned unwanted)
{
	const char *name = query->metric->name;
	if (query->resource != RESOURCE_HEAP &&
	    (unwanted || query->resource != profile_mapping_resource(query->profile)))
		return error_new("the metric '%s' is for the heap%s only", name,
				 unwanted ? "" : " and for mappings");
	if (query->window.from.moment)
		return error_new("the metric '%s' is for one moment", name);
	struct visit visit = visit_of(query, unsaid);
	bool measured = false;
	ROWS_EACH(ledger, &query->profile->ledgers) {
		measured |= is_of_visit(ledger, visit);
		if (is_of_visit(ledger, visit) && !(ledger->flags & unwanted))
			return NULL;
	}
	if (measured)
		return error_new("the metric '%s' needs every block, and this recording has only some", name);
	if (visit.occasion == OCCASION_MOMENT)
		return error_new("resident memory was not measured at that moment; it is at the peak, at the "
				 "end, and at snapshots");
	return error_new("this profile has no measurement of resident memory at the %s",
			 visit.occasion == OCCASION_PEAK ? "peak" : "end");
}

static struct error *check_resident(const struct query *query)
{
	return check_measured(query, OCCASION_PEAK, 0);
}

static struct error *check_pinned(const struct query *query)
{
	return check_measured(query, OCCASION_END, LEDGER_GAPS_UNKNOWN);
}

const struct metric metric_resident = {
	.name = "resident",
	.summary = "bytes of live blocks that were in RAM at the resident peak, or --at a measured moment",
	.heading = "Who allocated the blocks in RAM",
	.traits = METRIC_AT | METRIC_HELD,
	.check = check_resident,
	.measure = measure_resident,
};

const struct metric metric_pinned = {
	.name = "pinned",
	.summary = "freed but resident bytes that live blocks hold in, at the end or --at a measured moment",
	.heading = "Who pins freed memory",
	.traits = METRIC_AT,
	.check = check_pinned,
	.measure = measure_pinned,
};

const struct metric metric_asked = {
	.name = "asked",
	.traits = METRIC_AT | METRIC_HELD,
	.check = check_resident,
	.measure = measure_asked,
};

const struct metric metric_copied = {
	.name = "copied",
	.traits = METRIC_AT,
	.check = check_resident,
	.measure = measure_copied,
};

const struct metric metric_pinning = {
	.name = "pinning",
	.traits = METRIC_AT | METRIC_HELD,
	.check = check_pinned,
	.measure = measure_pinning,
};

void resident_series(const struct profile *profile, size_t limit, struct sample_list *samples)
{
	uint64_t width = profile->run.end_time / limit + 1;
	ARRAY_EACH(sample, &profile->samples) {
		struct sample *last = samples->count ? &samples->items[samples->count - 1] : NULL;
		if (last && last->time / width == sample->time / width)
			sample_join_readings(last, sample);
		else if (sample->rss_bytes)
			array_add(samples, *sample);
	}
}

static int compare_heaps(const void *a, const void *b)
{
	const struct heap *left = *(const struct heap *const *)a, *right = *(const struct heap *const *)b;
	int order = COMPARE(right->used_bytes + right->kept_bytes, left->used_bytes + left->kept_bytes);
	return order ? order : COMPARE(left, right);
}

void ledger_sum_heaps(const struct query *query, const struct ledger_sum *ledgers, struct heap_list *heaps)
{
	SCOPED(memory) bool *wanted = NEW_ARRAY(bool, query->profile->ledgers.count);
	ARRAY_EACH(row, &ledgers->rows)
		wanted[*row] = true;
	ROWS_EACH(heap, &query->profile->heaps)
		if (wanted[heap->ledger])
			array_add(heaps, heap);
	array_sort(heaps, compare_heaps);
}

struct tile *heap_tiles(const struct profile *profile, const struct heap *heap, size_t *count,
			uint64_t *tile_bytes)
{
	uint64_t stored = heap->tile_bytes && heap->bytes ? (heap->bytes - 1) / heap->tile_bytes + 1 : 1;
	uint64_t joined = (stored - 1) / GREATER(*count, 1) + 1;
	*count = (stored - 1) / joined + 1;
	*tile_bytes = joined * heap->tile_bytes;
	struct tile *tiles = NEW_ARRAY(struct tile, *count);
	ARRAY_EACH(tile, &profile->tiles) {
		if (&profile->heaps.items[tile->heap] != heap || tile->index >= stored)
			continue;
		tiles[tile->index / joined].used_bytes += tile->used_bytes;
		tiles[tile->index / joined].kept_bytes += tile->kept_bytes;
		tile_add_blocks(&tiles[tile->index / joined], tile);
	}
	return tiles;
}

char *describe_oom_kill(const struct profile *profile, uint32_t process)
{
	const struct process *victim = &profile->processes.items[process];
	const struct rss_summary *rss_summary = &profile->rss_summary;
	SCOPED(memory) char *name = process_name(profile, process);
	return string_format(
		"Out of memory: the kernel's OOM killer ended %s (%d), last seen with up to %s resident. %s "
		"%s.",
		name, victim->pid, format_size(victim->resident_peak_bytes).text,
		rss_summary->limit_bytes ? "Its cgroup's limit is" : "The machine has",
		format_size(rss_summary->limit_bytes ? rss_summary->limit_bytes : rss_summary->system_bytes)
			.text);
}
