/// Copies rows from one input profile to the merged one.
#include "profile/merge/rows.h"

#include "base/memory.h"

#include <assert.h>
#include <string.h>

uint32_t *input_new_rows(struct merge_input *input, const char *table_name)
{
	const struct table *table = table_named(table_name);
	uint32_t **rows = &input->new_rows[table - profile_tables];
	return *rows ? *rows : (*rows = NEW_ARRAY(uint32_t, table_rows(table, input->profile).count));
}

void drop_merge_input(struct merge_input *input)
{
	for (size_t i = 0; i < profile_table_count; i++)
		free(input->new_rows[i]);
	free(input->new_rows);
	profile_free(input->profile);
}

static bool holds_time(const struct column *column)
{
	const char *last_word = strrchr(column->name, '_');
	return strcmp(last_word ? last_word + 1 : column->name, "time") == 0;
}

void translate_row(struct merge_input *input, const struct table *table, void *row)
{
	for (const struct column *column = table->columns; column->name; column++) {
		uint64_t value = column_get(column, row);
		if (!column->refers)
			value += holds_time(column) ? input->offset_ns : 0;
		else if (strcmp(column->refers, "strings") == 0)
			value = profile_intern(input->job->profile,
					       profile_text(input->profile, (text_id)value));
		else
			value = input_new_rows(input, column->refers)[value];
		column_set(column, row, value);
	}
}

static uint64_t combine(enum merge_rule rule, uint64_t sum, uint64_t value, bool is_first)
{
	assert(rule != MERGE_UNSET);
	// clang-format off
	switch (rule) {
	case MERGE_KEY: return is_first ? value : sum;
	case MERGE_SUM: return sum + value;
	case MERGE_MAX: return GREATER(sum, value);
	case MERGE_MIN: return is_first ? value : LESSER(sum, value);
	case MERGE_OR: return sum | value;
	case MERGE_FIRST: return sum ? sum : value;
	case MERGE_COMMON: return is_first || sum == value ? value : 0;
	default: return sum;
	}
	// clang-format on
}

void combine_row(const struct table *table, void *sum, const void *row, bool is_first)
{
	for (const struct column *column = table->columns; column->name; column++)
		column_set(
			column, sum,
			combine(column->merge, column_get(column, sum), column_get(column, row), is_first));
}

static uint32_t append(struct merge_output *job, const struct table *table, const void *row)
{
	struct any_array *rows = table_array(table, job->profile);
	memcpy(any_array_extend(rows, 1, table->row_size), row, table->row_size);
	return (uint32_t)rows->count - 1;
}

static bool rows_equal(const struct table *table, const char *a, const char *b)
{
	for (const struct column *column = table->columns; column->name; column++)
		if (column_get(column, a) != column_get(column, b))
			return false;
	return true;
}

uint32_t job_intern(struct merge_output *job, const struct table *table, const void *row)
{
	struct map *index = &job->interned[table - profile_tables];
	uint64_t key = 0;
	for (const struct column *column = table->columns; column->name; column++)
		key = hash_mix(key + 1) + hash_mix(column_get(column, row));
	for (uint32_t found; (found = map_get(index, key)); key++)
		if (rows_equal(table, row,
			       table_rows(table, job->profile).items + (found - 1) * table->row_size))
			return found - 1;
	uint32_t added = append(job, table, row);
	map_put(index, key, added + 1);
	return added;
}

static void copy_rows(struct merge_input *input, const char *table_name,
		      uint32_t (*add)(struct merge_output *, const struct table *, const void *))
{
	const struct table *table = table_named(table_name);
	struct any_array rows = table_rows(table, input->profile);
	uint32_t *new_rows = input_new_rows(input, table_name);
	for (size_t i = table->has_blank; i < rows.count; i++) {
		translate_row(input, table, rows.items + i * table->row_size);
		new_rows[i] = add(input->job, table, rows.items + i * table->row_size);
	}
}

void copy_table(struct merge_input *input, const char *table_name)
{
	copy_rows(input, table_name, append);
}

void copy_distinct(struct merge_input *input, const char *table_name)
{
	copy_rows(input, table_name, job_intern);
}
