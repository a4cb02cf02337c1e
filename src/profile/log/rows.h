/// Writes and reads the tables that an event log refers to, a few rows at a time. A row may be written again,
/// and the last version counts.
#pragma once

#include "profile/schema.h"

enum log_table {
	LOG_RUN,
	LOG_PROCESSES,
	LOG_THREADS,
	LOG_CONTEXTS,
	LOG_RESOURCES,
	LOG_MODULES,
	LOG_PLACES,
	LOG_FRAMES,
	LOG_NODES,
	LOG_SITES,
	LOG_TABLE_COUNT,
};

/// Rows waiting to be written. A zeroed one is empty.
struct log_rows {
	struct log_table_rows {
		const struct table *table;
		ARRAY(uint32_t) indexes;
		struct any_array rows;
	} tables[LOG_TABLE_COUNT];
	struct buffer strings;
	size_t string_count; ///< Written or waiting.
	size_t pending_bytes;
	/// If set, rows are of this profile and get redacted. The log then has only the strings that remain.
	const struct profile *to_redact;
	struct string_pool remains;
};

/// `row` is the table's struct. A table's indexes must leave no gaps.
void log_rows_put(struct log_rows *rows, enum log_table table, size_t index, const void *row);
/// Takes the next string of `pool`, if it has one that the log has not.
bool log_rows_put_string(struct log_rows *rows, const struct string_pool *pool);
/// Appends what is waiting to `out`, as one block.
void log_rows_take(struct log_rows *rows, struct buffer *out);
void log_rows_free(struct log_rows *rows);

/// Adds a block's rows to `profile`, without checking their references. False if it is malformed.
bool log_rows_read(struct profile *profile, const uint8_t *block, size_t bytes);
