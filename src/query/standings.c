#include "query/standings.h"

#include "base/clock.h"
#include "base/memory.h"

/// Unlike the metric `live`, this leaves out what ended processes never freed.
static void add_site(const struct query *query, uint32_t site, struct amount *live, uint64_t *calls)
{
	struct cell_span cells = analysis_cells(query->analysis, site);
	for (const struct cell *cell = cells.first; cell < cells.end; cell++) {
		live->count += cell->fate == FATE_LIVE ? cell->count : 0;
		live->bytes += cell->fate == FATE_LIVE ? cell->bytes : 0;
	}
	*calls += query->profile->sites.items[site].allocated.count;
}

static struct earlier_standing *earlier_of(struct standings *standings, const struct query *query,
					   uint32_t row)
{
	const struct label *label = stacks_label(query->stacks, row);
	SCOPED(memory)
	char *key =
		row ? string_format("%s\n%s\n%u\n%s", label->name, label->file, label->line, label->module)
		    : NULL;
	uint32_t index = string_pool_intern(&standings->places, key);
	if (index >= standings->earlier.count)
		array_extend(&standings->earlier, index + 1 - standings->earlier.count);
	return &standings->earlier.items[index];
}

static void compare_with_earlier(struct standings *standings, const struct query *query, struct standing *row)
{
	struct earlier_standing *earlier = earlier_of(standings, query, row->label);
	uint64_t elapsed_ns = query->profile->run.duration_ns - standings->earlier_ns;
	uint64_t calls = row->calls - LESSER(earlier->calls, row->calls);
	row->growth_bytes = (int64_t)(row->live.bytes - earlier->baseline_bytes);
	row->calls_per_second = whole_of(share_of(calls, elapsed_ns) * NS_PER_S);
	earlier->calls = row->calls;
}

void standings_update(struct standings *standings, const struct query *query)
{
	size_t label_count = query->stacks->labels.count;
	SCOPED(memory) struct standing *by_label = NEW_ARRAY(struct standing, label_count);
	standings->total = (struct standing){ LABEL_NONE };
	ARRAY_EACH(site, &query->sites) {
		struct standing *row = &by_label[stacks_owner(query->stacks, *site)];
		add_site(query, *site, &row->live, &row->calls);
		add_site(query, *site, &standings->total.live, &standings->total.calls);
	}
	standings->rows.count = 0;
	for (uint32_t label = 1; label < label_count; label++) {
		if (!by_label[label].calls)
			continue;
		by_label[label].label = label;
		compare_with_earlier(standings, query, &by_label[label]);
		array_add(&standings->rows, by_label[label]);
	}
	compare_with_earlier(standings, query, &standings->total);
	if (!standings->earlier_ns)
		standings_rebase(standings, query);
	standings->earlier_ns = query->profile->run.duration_ns;
}

static void rebase(struct standings *standings, const struct query *query, struct standing *row)
{
	earlier_of(standings, query, row->label)->baseline_bytes = row->live.bytes;
	row->growth_bytes = 0;
}

void standings_rebase(struct standings *standings, const struct query *query)
{
	ARRAY_EACH(row, &standings->rows)
		rebase(standings, query, row);
	rebase(standings, query, &standings->total);
	standings->baseline_ns = query->profile->run.duration_ns;
}

static int compare_standings(const void *a, const void *b, void *context)
{
	const struct standing *left = a, *right = b;
	const int orders[ORDER_COUNT] = { COMPARE(right->live.bytes, left->live.bytes),
					  COMPARE(right->growth_bytes, left->growth_bytes),
					  COMPARE(right->live.count, left->live.count),
					  COMPARE(right->calls_per_second, left->calls_per_second) };
	int order = orders[*(const enum standing_order *)context];
	order = order ? order : orders[ORDER_LIVE];
	return order ? order : COMPARE(left->label, right->label);
}

void standings_sort(struct standings *standings, enum standing_order order)
{
	if (standings->rows.count)
		qsort_r(standings->rows.items, standings->rows.count, sizeof *standings->rows.items,
			compare_standings, &order);
}

void drop_standings(struct standings *standings)
{
	array_free(&standings->rows);
	array_free(&standings->earlier);
	string_pool_free(&standings->places);
}

static int compare_stacks(const void *a, const void *b)
{
	const struct held_stack *left = a, *right = b;
	int order = COMPARE(right->live.bytes, left->live.bytes);
	return order ? order : COMPARE(right->calls, left->calls);
}

void standings_stacks(const struct query *query, uint32_t label, struct held_stacks *out)
{
	SCOPED(map) struct map rows = { 0 };
	ARRAY_EACH(site, &query->sites) {
		if (stacks_owner(query->stacks, *site) != label)
			continue;
		uint32_t node = stacks_node_of(query->stacks, *site);
		if (!map_get(&rows, node))
			map_put(&rows, node, (uint32_t)array_add(out, { node }) + 1);
		struct held_stack *row = &out->items[map_get(&rows, node) - 1];
		add_site(query, *site, &row->live, &row->calls);
	}
	array_sort(out, compare_stacks);
}
