/// Adds up freed blocks by site, size, and time of allocation and release.
#include "account/lifetimes.h"

#include "base/memory.h"
#include "base/worker.h"

#include <string.h>

enum {
	INSERTION_SORT_MAX = 24,
	SHARED_WORK_ROWS = 1 << 16, ///< A log this long is worth a second thread.
	MIN_PART_ROWS = 1 << 14,
};

void lifetime_log_replace(struct lifetime_log *log, struct lifetime_row *place, union lifetime_key key,
			  struct amount amount)
{
	if (place->key.bits)
		array_add(&log->rows, *place);
	*place = (struct lifetime_row){ key, amount };
}

void lifetime_log_flush(struct lifetime_log *log)
{
	for (struct lifetime_row *row = log->cache; row < log->cache + LENGTH(log->cache); row++) {
		if (row->key.bits)
			array_add(&log->rows, *row);
		row->key.bits = 0;
	}
}

static int compare_rows(const void *a, const void *b)
{
	return COMPARE(((const struct lifetime_row *)a)->key.bits,
		       ((const struct lifetime_row *)b)->key.bits);
}

/// Gathers the rows of one site at the end of `rows`, one per key.
struct gathering {
	struct lifetime_rows *rows;
	size_t first;
	struct map index; ///< From key to row, once there are too many to search.
};

static void gather_indexed(struct gathering *gathering, struct lifetime_row row)
{
	struct lifetime_rows *rows = gathering->rows;
	for (size_t i = gathering->first + gathering->index.count; i < rows->count; i++)
		map_put(&gathering->index, rows->items[i].key.bits, (uint32_t)(i - gathering->first + 1));
	uint32_t found = map_get(&gathering->index, row.key.bits);
	if (found)
		amount_add(&rows->items[gathering->first + found - 1].amount, row.amount);
	else
		array_add(rows, row);
}

static inline void gather(struct gathering *gathering, struct lifetime_row row)
{
	struct lifetime_rows *rows = gathering->rows;
	if (rows->count - gathering->first > INSERTION_SORT_MAX) {
		gather_indexed(gathering, row);
		return;
	}
	size_t at = rows->count;
	while (at > gathering->first && rows->items[at - 1].key.bits > row.key.bits)
		at--;
	if (at > gathering->first && rows->items[at - 1].key.bits == row.key.bits) {
		amount_add(&rows->items[at - 1].amount, row.amount);
		return;
	}
	for (size_t i = array_add(rows, row); i > at; i--)
		rows->items[i] = rows->items[i - 1];
	rows->items[at] = row;
}

static inline void finish_site(struct gathering *gathering)
{
	struct lifetime_rows *rows = gathering->rows;
	if (gathering->index.count) {
		qsort(rows->items + gathering->first, rows->count - gathering->first, sizeof *rows->items,
		      compare_rows);
		map_free(&gathering->index);
	}
	gathering->first = rows->count;
}

/// The rows' indexes in the order of their sites. The caller frees them.
static uint32_t *order_by_site(const struct lifetime_rows *rows, uint32_t site_count)
{
	SCOPED(memory) uint32_t *starts = NEW_ARRAY(uint32_t, site_count + 1);
	ARRAY_EACH(row, rows)
		starts[row->key.site + 1]++;
	for (uint32_t site = 1; site <= site_count; site++)
		starts[site] += starts[site - 1];
	uint32_t *order = memory_resize(NULL, rows->count, sizeof *order);
	for (size_t i = 0; i < rows->count; i++)
		order[starts[rows->items[i].key.site]++] = (uint32_t)i;
	return order;
}

enum aspect {
	ASPECT_CELL,
	ASPECT_SHAPE
};

static inline struct lifetime_row seen_as(struct lifetime_row row, enum aspect aspect, const uint16_t *joined)
{
	const union lifetime_key key = row.key;
	row.key.bits = aspect == ASPECT_SHAPE
			       ? key.bits & ~(((UINT64_C(1) << 30) - 1) << 12)
			       : (key.bits & (UINT64_MAX << 42 | 3 << 12)) |
					 (uint64_t)joined[key.born] << 28 | (uint64_t)joined[key.died] << 14;
	return row;
}

/// Replaces `sorted` by its merger with the rows of `log`.
static inline __attribute__((always_inline)) void merge(struct lifetime_rows *sorted,
							const struct lifetime_rows *log,
							const uint32_t *order, enum aspect aspect,
							const uint16_t *joined)
{
	struct lifetime_rows merged = { 0 };
	array_reserve(&merged, sorted->count + log->count);
	struct gathering gathering = { &merged };
	for (size_t old = 0, next = 0; old < sorted->count || next < log->count; finish_site(&gathering)) {
		uint32_t site = old < sorted->count ? sorted->items[old].key.site : UINT32_MAX;
		if (next < log->count)
			site = LESSER(site, (uint32_t)log->items[order[next]].key.site);
		for (; old < sorted->count && sorted->items[old].key.site == site; old++)
			gather(&gathering, seen_as(sorted->items[old], aspect, joined));
		for (; next < log->count && log->items[order[next]].key.site == site; next++) {
			__builtin_prefetch(&log->items[order[LESSER(next + 16, log->count - 1)]]);
			gather(&gathering, seen_as(log->items[order[next]], aspect, joined));
		}
	}
	array_free(sorted);
	*sorted = merged;
}

static void renumber(struct lifetime_rows *rows, const uint32_t *new_sites)
{
	ARRAY_EACH(row, rows)
		row->key.site = new_sites[row->key.site] & (MAX_SITES - 1);
}

static void sort_again(struct lifetime_rows *rows, enum aspect aspect, const uint16_t *joined,
		       uint32_t site_count)
{
	SCOPED(array) struct lifetime_rows unsorted = *rows;
	SCOPED(memory) uint32_t *order = order_by_site(&unsorted, site_count);
	*rows = (struct lifetime_rows){ 0 };
	merge(rows, &unsorted, order, aspect, joined);
}

struct histogram_job {
	struct lifetime_rows *histogram;
	const struct lifetime_rows *log;
	const uint32_t *order;
};

static void merge_histogram(void *argument)
{
	const struct histogram_job *job = argument;
	merge(job->histogram, job->log, job->order, ASPECT_SHAPE, NULL);
}

void lifetimes_add_parts(struct lifetimes *lifetimes)
{
	if (!lifetimes->parts)
		lifetimes->parts = NEW_ARRAY(struct lifetime_part, LIFETIME_PART_COUNT);
}

void lifetime_part_compact(struct lifetime_part *part, const struct time_slots *slots, uint32_t site_count)
{
	struct lifetimes *sorted = &part->sorted;
	struct lifetime_rows *rows = &part->log.rows;
	if (rows->count <
	    MIN_PART_ROWS + sorted->cells.count + sorted->histogram.count + site_count / LIFETIME_PART_COUNT)
		return;
	SCOPED(memory) uint16_t *joined = time_slots_joined_slots(slots);
	SCOPED(memory) uint32_t *order = order_by_site(rows, site_count);
	merge_histogram(&(struct histogram_job){ &sorted->histogram, rows, order });
	merge(&sorted->cells, rows, order, ASPECT_CELL, joined);
	rows->count = 0;
}

size_t lifetimes_cells_in_parts(const struct lifetimes *lifetimes)
{
	size_t count = 0;
	for (size_t i = 0; lifetimes->parts && i < LIFETIME_PART_COUNT; i++)
		count += lifetimes->parts[i].sorted.cells.count;
	return count;
}

static void move_rows(struct lifetime_rows *to, struct lifetime_rows *from)
{
	if (from->count)
		memcpy(array_extend(to, from->count), from->items, from->count * sizeof *from->items);
	array_free(from);
}

void lifetimes_join_parts(struct lifetimes *lifetimes, struct lifetime_log *log,
			  const struct time_slots *slots, uint32_t site_count)
{
	bool has_sorted_rows = lifetimes_cells_in_parts(lifetimes);
	SCOPED(memory) struct lifetime_part *parts = TAKE(lifetimes->parts);
	for (size_t i = 0; parts && i < LIFETIME_PART_COUNT; i++) {
		lifetime_log_flush(&parts[i].log);
		move_rows(&log->rows, &parts[i].log.rows);
		move_rows(&lifetimes->cells, &parts[i].sorted.cells);
		move_rows(&lifetimes->histogram, &parts[i].sorted.histogram);
	}
	if (!has_sorted_rows)
		return;
	SCOPED(memory) uint16_t *joined = time_slots_joined_slots(slots);
	sort_again(&lifetimes->cells, ASPECT_CELL, joined, site_count);
	sort_again(&lifetimes->histogram, ASPECT_SHAPE, joined, site_count);
}

void lifetimes_absorb(struct lifetimes *lifetimes, struct lifetime_log *log, const struct time_slots *slots,
		      uint32_t site_count, const uint32_t *new_sites)
{
	SCOPED(memory) uint16_t *joined = time_slots_joined_slots(slots);
	lifetimes_join_parts(lifetimes, log, slots, site_count);
	lifetime_log_flush(log);
	if (new_sites) {
		renumber(&log->rows, new_sites);
		renumber(&lifetimes->cells, new_sites);
		renumber(&lifetimes->histogram, new_sites);
		sort_again(&lifetimes->cells, ASPECT_CELL, joined, site_count);
		sort_again(&lifetimes->histogram, ASPECT_SHAPE, joined, site_count);
	}
	SCOPED(memory) uint32_t *order = order_by_site(&log->rows, site_count);
	struct histogram_job job = { &lifetimes->histogram, &log->rows, order };
	struct worker *helper = log->rows.count >= SHARED_WORK_ROWS ? worker_new(false) : NULL;
	if (helper)
		worker_post(helper, merge_histogram, &job);
	else
		merge_histogram(&job);
	merge(&lifetimes->cells, &log->rows, order, ASPECT_CELL, joined);
	worker_free(helper);
	log->rows.count = 0;
}

/// One site's cells.
struct span {
	const struct lifetime_row *first, *end;
	unsigned size_class; ///< Of all its bytes together.
};

static struct span span_at(const struct lifetime_row *first, const struct lifetime_row *limit)
{
	struct span span = { first, first };
	uint64_t bytes = 0;
	for (; span.end < limit && span.end->key.site == first->key.site; span.end++)
		bytes += span.end->amount.bytes;
	span.size_class = bit_length(bytes >> 1);
	return span;
}

/// Joins the cells that no mark or snapshot separates. The joined cell has the time slots of the largest.
static void add_coarse(struct span span, const uint16_t *exact, struct lifetime_rows *out,
		       struct lifetime_rows *largest)
{
	size_t first = out->count;
	largest->count = 0;
	for (const struct lifetime_row *row = span.first; row < span.end; row++) {
		union lifetime_key key = seen_as(*row, ASPECT_CELL, exact).key;
		// The cells are in the order of the slots in which they were allocated, so only the last ones
		// can match.
		size_t i = largest->count;
		while (i && largest->items[i - 1].key.born == key.born &&
		       largest->items[i - 1].key.bits != key.bits)
			i--;
		if (!i || largest->items[i - 1].key.bits != key.bits) {
			array_add(largest, { key, row->amount });
			array_add(out, *row);
			continue;
		}
		amount_add(&out->items[first + i - 1].amount, row->amount);
		if (row->amount.bytes > largest->items[i - 1].amount.bytes) {
			largest->items[i - 1].amount = row->amount;
			out->items[first + i - 1].key = row->key;
		}
	}
}

/// The size class below which sites must be coarsened.
static unsigned class_to_coarsen(const struct lifetime_rows *cells, const uint16_t *exact, size_t spare_count)
{
	size_t spare_by_class[65] = { 0 }, spare = 0;
	SCOPED(array) struct lifetime_rows trial = { 0 }, largest = { 0 };
	for (struct span span = { .end = cells->items }; span.end < cells->items + cells->count;
	     trial.count = 0) {
		span = span_at(span.end, cells->items + cells->count);
		if (span.end - span.first == 1)
			continue;
		add_coarse(span, exact, &trial, &largest);
		spare_by_class[span.size_class] += (size_t)(span.end - span.first) - trial.count;
	}
	unsigned size_class = LENGTH(spare_by_class);
	while (size_class && (spare += spare_by_class[size_class - 1]) <= spare_count)
		size_class--;
	return size_class;
}

void lifetimes_coarsen(struct lifetimes *lifetimes, const struct time_slots *slots, size_t spare_count,
		       bool *coarse)
{
	struct lifetime_rows *cells = &lifetimes->cells;
	if (cells->count <= spare_count)
		return;
	SCOPED(memory) uint16_t *exact = time_slots_exact_slots(slots);
	unsigned limit = class_to_coarsen(cells, exact, spare_count);
	if (!limit)
		return;

	SCOPED(array) struct lifetime_rows joined = { 0 }, largest = { 0 };
	struct lifetime_row *kept = cells->items;
	for (struct span span = { .end = cells->items }; span.end < cells->items + cells->count;
	     joined.count = 0) {
		span = span_at(span.end, cells->items + cells->count);
		const struct lifetime_row *rows = span.first;
		size_t count = (size_t)(span.end - span.first);
		if (span.size_class < limit && count > 1) {
			add_coarse(span, exact, &joined, &largest);
			coarse[span.first->key.site] |= joined.count < count;
			rows = joined.items;
			count = joined.count;
		}
		kept = (struct lifetime_row *)memmove(kept, rows, count * sizeof *rows) + count;
	}
	cells->count = (size_t)(kept - cells->items);
}

static struct lifetime_rows copy_rows(const struct lifetime_rows *rows)
{
	return (struct lifetime_rows){ memory_copy(rows->items, rows->count * sizeof *rows->items),
				       rows->count, rows->count };
}

void lifetimes_copy(const struct lifetimes *lifetimes, struct lifetimes *copy)
{
	*copy = (struct lifetimes){ copy_rows(&lifetimes->cells), copy_rows(&lifetimes->histogram) };
}

void lifetimes_free(struct lifetimes *lifetimes)
{
	array_free(&lifetimes->cells);
	array_free(&lifetimes->histogram);
	for (size_t i = 0; lifetimes->parts && i < LIFETIME_PART_COUNT; i++) {
		array_free(&lifetimes->parts[i].log.rows);
		lifetimes_free(&lifetimes->parts[i].sorted);
	}
	free(TAKE(lifetimes->parts));
}
