/// Writes and reads the tables that an event log refers to.
#include "profile/log/rows.h"

#include "base/memory.h"
#include "base/varint.h"
#include "profile/redact.h"

#include <string.h>

static const char *const table_names[LOG_TABLE_COUNT] = { "run",       "processes", "threads", "contexts",
							  "resources", "modules",   "places",  "frames",
							  "nodes",     "sites" };

static void add_text(struct buffer *out, const char *text)
{
	buffer_add(out, text, strlen(text) + 1);
}

void log_rows_put(struct log_rows *rows, enum log_table table, size_t index, const void *row)
{
	struct log_table_rows *waiting = &rows->tables[table];
	if (!waiting->table)
		waiting->table = table_named(table_names[table]);
	size_t size = waiting->table->row_size;
	array_add(&waiting->indexes, (uint32_t)index);
	void *copy = memcpy(any_array_extend(&waiting->rows, 1, size), row, size);
	rows->pending_bytes += size;
	if (!rows->to_redact)
		return;
	redact_row(rows->to_redact, waiting->table, copy, &rows->remains);
	while (log_rows_put_string(rows, &rows->remains))
		continue;
}

bool log_rows_put_string(struct log_rows *rows, const struct string_pool *pool)
{
	if (rows->string_count + 1 >= pool->texts.count)
		return false;
	const char *text = string_pool_text(pool, (uint32_t)++rows->string_count);
	add_text(&rows->strings, text);
	rows->pending_bytes += strlen(text) + 1;
	return true;
}

static bool column_is_blank(const struct log_table_rows *waiting, const struct column *column)
{
	for (size_t i = 0; i < waiting->rows.count; i++)
		if (column_get(column, waiting->rows.items + i * waiting->table->row_size))
			return false;
	return true;
}

/// The table's name, the count, the indexes, then each column's name and values, then an empty name.
static void take_table(struct log_table_rows *waiting, struct buffer *out)
{
	add_text(out, waiting->table->name);
	buffer_add_varint(out, waiting->rows.count);
	uint64_t previous = 0;
	ARRAY_EACH(index, &waiting->indexes) {
		buffer_add_varint(out, zigzag_encode(*index - previous));
		previous = *index;
	}
	for (const struct column *column = waiting->table->columns; column->name; column++) {
		if (column_is_blank(waiting, column))
			continue;
		add_text(out, column->name);
		previous = 0;
		for (size_t i = 0; i < waiting->rows.count; i++) {
			uint64_t value =
				column_get(column, waiting->rows.items + i * waiting->table->row_size);
			buffer_add_varint(out, column->coding == CODING_PLAIN
						       ? value
						       : zigzag_encode(value - previous));
			previous = value;
		}
	}
	add_text(out, "");
	waiting->rows.count = waiting->indexes.count = 0;
}

void log_rows_take(struct log_rows *rows, struct buffer *out)
{
	buffer_add(out, rows->strings.items, rows->strings.count);
	add_text(out, "");
	for (struct log_table_rows *waiting = rows->tables; waiting < rows->tables + LOG_TABLE_COUNT;
	     waiting++)
		if (waiting->rows.count)
			take_table(waiting, out);
	rows->strings.count = rows->pending_bytes = 0;
}

void log_rows_free(struct log_rows *rows)
{
	for (size_t i = 0; i < LOG_TABLE_COUNT; i++) {
		array_free(&rows->tables[i].indexes);
		any_array_free(&rows->tables[i].rows);
	}
	array_free(&rows->strings);
	string_pool_free(&rows->remains);
}

struct cursor {
	const uint8_t *at, *end;
	bool failed;
};

/// Empty after a failure.
static const char *read_text(struct cursor *cursor)
{
	const uint8_t *start = cursor->at, *nul = memchr(start, '\0', (size_t)(cursor->end - start));
	cursor->failed |= !nul;
	cursor->at = nul ? nul + 1 : cursor->end;
	return cursor->failed ? "" : (const char *)start;
}

static uint64_t read_number(struct cursor *cursor)
{
	uint64_t number = 0;
	cursor->failed |= !varint_get(&cursor->at, cursor->end, &number);
	return number;
}

static const struct column *column_named(const struct table *table, const char *name)
{
	const struct column *column = table->columns;
	while (column->name && strcmp(column->name, name) != 0)
		column++;
	return column->name ? column : NULL;
}

/// Adds or blanks the rows whose indexes follow.
static void read_indexes(struct cursor *cursor, struct profile *profile, const struct table *table,
			 uint32_t *indexes, size_t count)
{
	struct any_array *array = table_array(table, profile);
	uint64_t index = 0;
	for (size_t i = 0; i < count && !cursor->failed; i++) {
		index += zigzag_decode(read_number(cursor));
		if (array && index == array->count)
			any_array_extend(array, 1, table->row_size);
		struct any_array rows = table_rows(table, profile);
		cursor->failed |= index >= rows.count || (table->has_blank && !index);
		if (!cursor->failed)
			memset(rows.items + index * table->row_size, 0, table->row_size);
		indexes[i] = (uint32_t)index;
	}
}

static bool read_table(struct cursor *cursor, struct profile *profile)
{
	const char *name = read_text(cursor);
	const struct table *table = NULL;
	for (size_t i = 0; i < LOG_TABLE_COUNT; i++)
		table = strcmp(name, table_names[i]) == 0 ? table_named(name) : table;
	uint64_t count = read_number(cursor);
	if (!table || count > (size_t)(cursor->end - cursor->at))
		return false;
	SCOPED(memory) uint32_t *indexes = NEW_ARRAY(uint32_t, count);
	read_indexes(cursor, profile, table, indexes, count);

	char *rows = table_rows(table, profile).items;
	while (*(name = read_text(cursor))) {
		const struct column *column = column_named(table, name); // A later version may have more.
		uint64_t value = 0;
		for (size_t i = 0; i < count && !cursor->failed; i++) {
			uint64_t number = read_number(cursor);
			if (!column)
				continue;
			value = column->coding == CODING_PLAIN ? number : value + zigzag_decode(number);
			column_set(column, rows + indexes[i] * table->row_size, value);
		}
	}
	return !cursor->failed;
}

bool log_rows_read(struct profile *profile, const uint8_t *block, size_t bytes)
{
	struct cursor cursor = { block, block + bytes };
	for (const char *text; *(text = read_text(&cursor));)
		string_pool_append(&profile->strings, text, strlen(text));
	while (cursor.at < cursor.end)
		if (!read_table(&cursor, profile))
			return false;
	return !cursor.failed;
}
