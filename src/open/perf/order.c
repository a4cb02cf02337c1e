/// Holds records back until no earlier one can follow, within a limit of memory.
#include "open/perf/order.h"

#include "base/memory.h"
#include "base/units.h"

#include <unistd.h>

#define MAX_WAITING_BYTES (96 * MIB)
/// Smaller ones are not worth a system call.
#define MIN_REREAD_BYTES 1024

struct waiting_record {
	struct perf_record record; ///< It owns its body, which is NULL if it stays in the file.
	uint64_t number;
};

static bool stays_in_file(const struct perf_record *record)
{
	return record->type == PERF_RECORD_SAMPLE && record->file_offset &&
	       record->body.left >= MIN_REREAD_BYTES;
}

static size_t cost_of(const struct perf_record *record)
{
	return (stays_in_file(record) ? 0 : record->body.left) + 2 * sizeof(struct waiting_record);
}

void drop_perf_order(struct perf_order *order)
{
	ARRAY_EACH(item, &order->waiting)
		free((void *)item->record.body.at);
	array_free(&order->waiting);
	array_free(&order->reread);
}

static int compare_times(const void *left, const void *right)
{
	const struct waiting_record *a = left, *b = right;
	return a->record.time != b->record.time ? COMPARE(a->record.time, b->record.time)
						: COMPARE(a->number, b->number);
}

/// A sample that the file has lost meanwhile is short, and so counts as malformed.
static void handle_waiting(struct perf_order *order, struct perf_record record)
{
	if (stays_in_file(&record)) {
		array_reserve(&order->reread, record.body.left);
		ssize_t size =
			pread(order->fd, order->reread.items, record.body.left, (off_t)record.file_offset);
		record.body = (struct cursor){ order->reread.items, (size_t)GREATER(size, 0) };
	}
	order->handle(order->context, &record);
}

/// Handles the records up to `time`, and then more until at most `kept_bytes` wait.
static void release(struct perf_order *order, uint64_t time, size_t kept_bytes)
{
	array_sort(&order->waiting, compare_times);
	size_t kept = 0;
	ARRAY_EACH(item, &order->waiting) {
		if (item->record.time > time && order->waiting_bytes <= kept_bytes) {
			order->waiting.items[kept++] = *item;
			continue;
		}
		if (item->record.time > time)
			order->forced_time = item->record.time;
		handle_waiting(order, item->record);
		order->waiting_bytes -= cost_of(&item->record);
		free((void *)item->record.body.at);
	}
	order->waiting.count = kept;
}

void perf_order_add(struct perf_order *order, const struct perf_record *record)
{
	if (!record->time || record->time == UINT64_MAX) {
		order->handle(order->context, record);
		return;
	}
	order->late_count += record->time < order->forced_time && record->type != PERF_RECORD_SAMPLE;
	struct waiting_record item = { *record, order->next_number++ };
	item.record.body.at = stays_in_file(record) ? NULL : memory_copy(record->body.at, record->body.left);
	array_add(&order->waiting, item);
	order->newest_time = GREATER(order->newest_time, record->time);
	if ((order->waiting_bytes += cost_of(record)) > MAX_WAITING_BYTES)
		release(order, 0, MAX_WAITING_BYTES / 4 * 3);
}

void perf_order_end_round(struct perf_order *order)
{
	release(order, order->last_round_time, SIZE_MAX);
	order->last_round_time = order->newest_time;
}

void perf_order_finish(struct perf_order *order)
{
	release(order, UINT64_MAX, 0);
}
