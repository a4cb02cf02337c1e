/// The rows of `heaptally top`: what each source line holds in a running recording, and how that has changed
/// since an earlier update.
#pragma once

#include "query/query.h"

struct top_row {
	uint32_t label; ///< See stacks_owner(). LABEL_NONE for the total.
	struct amount live; ///< In processes that are still running.
	uint64_t calls;
	int64_t growth_bytes; ///< Since the baseline.
	uint64_t calls_per_second; ///< Since the previous update.
};

enum top_order {
	ORDER_LIVE,
	ORDER_GROWTH,
	ORDER_BLOCKS,
	ORDER_RATE,
	ORDER_COUNT,
};

struct earlier_row {
	uint64_t baseline_bytes, calls;
};

/// Follows places by name from one profile to the next. A zeroed one has seen none.
struct top_rows {
	ARRAY(struct top_row) rows;
	struct top_row total;
	uint64_t baseline_ns; ///< When, in the run, growth is counted from.

	// The rest is private.
	struct string_pool places;
	ARRAY(struct earlier_row) earlier;
	uint64_t earlier_ns;
};

/// The rows' labels are those of `query`, which needs PART_CELLS. The first update is the baseline.
void top_rows_update(struct top_rows *top, const struct query *query);
/// Makes the latest update, which was from `query`, the baseline.
void top_rows_rebase(struct top_rows *top, const struct query *query);
void top_rows_sort(struct top_rows *top, enum top_order order);
void drop_top_rows(struct top_rows *top);

struct held_stack {
	uint32_t node; ///< Of `query->stacks`.
	struct amount live;
	uint64_t calls;
};

struct held_stacks {
	struct held_stack *items;
	size_t count, capacity;
};

/// Appends the stacks of one place, those that hold most first.
void top_rows_stacks(const struct query *query, uint32_t label, struct held_stacks *out);
