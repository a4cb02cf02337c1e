/// Describes the profile's tables, so that one reader and one writer serve them all.
#pragma once

#include "profile/profile.h"

/// Groups of tables that a reader can leave out.
enum profile_part {
	PART_CORE = 1 << 0, ///< The run, processes, totals per site, moments and samples.
	PART_NAMES = 1 << 1, ///< All that names and suppressions change. Always loaded, like the core.
	PART_CELLS = 1 << 2,
	PART_HISTOGRAM = 1 << 3, ///< The histogram of sizes and lifetimes, and the resizes.
	PART_ALL = 0xffff,
	/// Leaves the largest tables empty, and their rows in `profile.packed`, where an analysis finds them.
	PART_PACKED = 1 << 16,
};

enum coding {
	CODING_PLAIN,
	CODING_DELTA, ///< The zigzag difference from the row before.
	CODING_BACK, ///< The row's index minus the value.
};

/// What `merge` does with a table. tests/unit/merge.c holds it to this, for every column.
enum table_merge {
	ROWS_COPIED,
	ROWS_COMBINED, ///< Several rows may become one, so every column needs a `merge_rule`.
	ROWS_DROPPED,
};

/// What becomes of a column when two rows are combined.
enum merge_rule {
	MERGE_UNSET,
	MERGE_KEY, ///< It tells which rows are combined, and stays.
	MERGE_SUM,
	MERGE_MAX,
	MERGE_MIN,
	MERGE_OR,
	MERGE_FIRST, ///< The first that is not 0.
	MERGE_COMMON, ///< 0 unless all agree.
	MERGE_COMPUTED, ///< By code of its own in profile/merge.
	MERGE_DROPPED,
};

struct column {
	const char *name;
	size_t offset, size;
	enum coding coding;
	/// The table that the value is a row of, or "strings". A table refers to itself only backwards.
	const char *refers;
	uint64_t limit; ///< If not 0, values are below this.
	enum merge_rule merge;
};

struct table {
	const char *name;
	size_t offset, row_size;
	enum profile_part part;
	bool single; ///< One struct in the profile, not an array.
	bool has_blank;
	enum table_merge merge;
	const struct column *columns; ///< Ends with an empty one.
};

/// In the file's order, which puts what matters most first in case it is cut off.
extern const struct table profile_tables[];
extern const size_t profile_table_count;

/// NULL if there is none of that name.
const struct table *table_named(const char *name);
/// A view of the rows, which must not be resized.
struct any_array table_rows(const struct table *table, const struct profile *profile);
/// NULL for a single row.
struct any_array *table_array(const struct table *table, struct profile *profile);

static inline uint64_t column_get(const struct column *column, const char *row)
{
	const void *field = row + column->offset;
	switch (column->size) {
	case 1:
		return *(const uint8_t *)field;
	case 2:
		return *(const uint16_t *)field;
	case 4:
		return *(const uint32_t *)field;
	default:
		return *(const uint64_t *)field;
	}
}

static inline void column_set(const struct column *column, char *row, uint64_t value)
{
	void *field = row + column->offset;
	switch (column->size) {
	case 1:
		*(uint8_t *)field = (uint8_t)value;
		break;
	case 2:
		*(uint16_t *)field = (uint16_t)value;
		break;
	case 4:
		*(uint32_t *)field = (uint32_t)value;
		break;
	default:
		*(uint64_t *)field = value;
	}
}

/// `stored_name` is the column's name in the file, which never changes.
#define NAMED_COLUMN(stored_name, type, field, ...) \
	{ \
		.name = (stored_name), .offset = offsetof(struct type, field), \
		.size = sizeof(((struct type *)0)->field), __VA_ARGS__ \
	}
#define COLUMN(type, field, ...) NAMED_COLUMN(#field, type, field, __VA_ARGS__)
#define TEXT_COLUMN(type, field, ...) \
	COLUMN(type, field, .coding = CODING_DELTA, .refers = "strings", __VA_ARGS__)
#define AMOUNT_COLUMNS(type, field, ...) \
	COLUMN(type, field.count, __VA_ARGS__), COLUMN(type, field.bytes, __VA_ARGS__)
