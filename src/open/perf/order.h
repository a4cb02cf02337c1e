/// Puts perf's records in the order of their times. perf empties one processor's buffer after another, so a
/// sample may come in the file before the mapping that it needs. It ends each pass with a record, and nothing
/// that follows is older than the newest record of the pass before.
#pragma once

#include "open/perf/record.h"

typedef void perf_record_handler(void *context, const struct perf_record *record);

/// Zero all but the first two fields, and `fd` if any record has a `file_offset`.
struct perf_order {
	perf_record_handler *handle;
	void *context;
	int fd; ///< Of the file, from which large samples are read again so that they need not wait in
		///< memory.
	/// Records other than samples that came after later ones had to be handled for lack of room.
	uint64_t late_count;

	// The rest is private.
	ARRAY(struct waiting_record) waiting;
	size_t waiting_bytes;
	struct buffer reread;
	uint64_t next_number, newest_time, last_round_time, forced_time;
};

void drop_perf_order(struct perf_order *order);

/// Keeps the record, or handles it at once if it has no time.
void perf_order_add(struct perf_order *order, const struct perf_record *record);
void perf_order_end_round(struct perf_order *order);
void perf_order_finish(struct perf_order *order);
