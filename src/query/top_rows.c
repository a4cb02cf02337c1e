/// Computes the rows of `heaptally top`.
#include "query/top_rows.h"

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

static struct earlier_row *earlier_of(struct top_rows *top, const struct query *query, uint32_t row)
{
	const struct label *label = stacks_label(query->stacks, row);
	SCOPED(memory)
	char *key =
		row ? string_format("%s\n%s\n%u\n%s", label->name, label->file, label->line, label->module)
		    : NULL;
	uint32_t index = string_pool_intern(&top->places, key);
	if (index >= top->earlier.count)
		array_extend(&top->earlier, index + 1 - top->earlier.count);
	return &top->earlier.items[index];
}

static void compare_with_earlier(struct top_rows *top, const struct query *query, struct top_row *row)
{
	struct earlier_row *earlier = earlier_of(top, query, row->label);
	uint64_t elapsed_ns = query->profile->run.duration_ns - top->earlier_ns;
	uint64_t calls = row->calls - LESSER(earlier->calls, row->calls);
	row->growth_bytes = (int64_t)(row->live.bytes - earlier->baseline_bytes);
	row->calls_per_second = saturate_u64(share_of(calls, elapsed_ns) * NS_PER_S);
	earlier->calls = row->calls;
}

void top_rows_update(struct top_rows *top, const struct query *query)
{
	size_t label_count = query->stacks->labels.count;
	SCOPED(memory) struct top_row *by_label = NEW_ARRAY(struct top_row, label_count);
	top->total = (struct top_row){ LABEL_NONE };
	ARRAY_EACH(site, &query->sites) {
		struct top_row *row = &by_label[stacks_owner(query->stacks, *site)];
		add_site(query, *site, &row->live, &row->calls);
		add_site(query, *site, &top->total.live, &top->total.calls);
	}
	top->rows.count = 0;
	for (uint32_t label = 1; label < label_count; label++) {
		if (!by_label[label].calls)
			continue;
		by_label[label].label = label;
		compare_with_earlier(top, query, &by_label[label]);
		array_add(&top->rows, by_label[label]);
	}
	compare_with_earlier(top, query, &top->total);
	if (!top->earlier_ns)
		top_rows_rebase(top, query);
	top->earlier_ns = query->profile->run.duration_ns;
}

static void rebase(struct top_rows *top, const struct query *query, struct top_row *row)
{
	earlier_of(top, query, row->label)->baseline_bytes = row->live.bytes;
	row->growth_bytes = 0;
}

void top_rows_rebase(struct top_rows *top, const struct query *query)
{
	ARRAY_EACH(row, &top->rows)
		rebase(top, query, row);
	rebase(top, query, &top->total);
	top->baseline_ns = query->profile->run.duration_ns;
}

static int compare_top_rows(const void *a, const void *b, void *context)
{
	const struct top_row *left = a, *right = b;
	const int orders[ORDER_COUNT] = { COMPARE(right->live.bytes, left->live.bytes),
					  COMPARE(right->growth_bytes, left->growth_bytes),
					  COMPARE(right->live.count, left->live.count),
					  COMPARE(right->calls_per_second, left->calls_per_second) };
	int order = orders[*(const enum top_order *)context];
	order = order ? order : orders[ORDER_LIVE];
	return order ? order : COMPARE(left->label, right->label);
}

void top_rows_sort(struct top_rows *top, enum top_order order)
{
	if (top->rows.count)
		qsort_r(top->rows.items, top->rows.count, sizeof *top->rows.items, compare_top_rows, &order);
}

void drop_top_rows(struct top_rows *top)
{
	array_free(&top->rows);
	array_free(&top->earlier);
	string_pool_free(&top->places);
}

static int compare_stacks(const void *a, const void *b)
{
	const struct held_stack *left = a, *right = b;
	int order = COMPARE(right->live.bytes, left->live.bytes);
	return order ? order : COMPARE(right->calls, left->calls);
}

void top_rows_stacks(const struct query *query, uint32_t label, struct held_stacks *out)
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
