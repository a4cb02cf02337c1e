/// Changes a profile in memory, where a change of its bytes would only break a chunk.
#include "fuzz.h"

#include "profile/schema.h"

#include <string.h>

enum {
	MAX_TEXT_BYTES = 1024
};

static text_id spoiled_text(struct profile *profile, uint64_t id)
{
	char text[MAX_TEXT_BYTES] = "?";
	if (id && id < profile->strings.texts.count)
		snprintf(text, sizeof text, "%s", string_pool_text(&profile->strings, (text_id)id));
	text[LLVMFuzzerMutate((uint8_t *)text, GREATER(strlen(text), 1), sizeof text - 1)] = '\0';
	return profile_intern(profile, text);
}

static void spoil_value(uint64_t *seed, struct profile *profile, const struct column *column, char *row)
{
	uint64_t value = column_get(column, row);
	const struct table *target = column->refers ? table_named(column->refers) : NULL;
	if (!fuzz_random_below(seed, 8) || (!column->refers && !column->limit))
		value = fuzz_random_number(seed, value);
	else if (column->limit)
		value = fuzz_random_below(seed, column->limit);
	else if (target)
		value = fuzz_random_below(seed, table_rows(target, profile).count);
	else if (fuzz_random_below(seed, 2))
		value = fuzz_random_below(seed, profile->strings.texts.count);
	else
		value = spoiled_text(profile, value);
	column_set(column, row, value);
}

void fuzz_spoil_tables(uint64_t *seed, struct profile *profile)
{
	const struct table *table = &profile_tables[fuzz_random_below(seed, profile_table_count)];
	struct any_array *array = table_array(table, profile);
	if (array && (array->count == table->has_blank || !fuzz_random_below(seed, 16))) {
		char *added = any_array_extend(array, 1, table->row_size);
		memmove(added, added - (array->count > 1) * table->row_size, table->row_size);
	} else if (array && !fuzz_random_below(seed, 16)) {
		array->count = table->has_blank + fuzz_random_below(seed, 2) * (array->count - 1) / 2;
		return;
	}

	size_t column_count = 0;
	while (table->columns[column_count].name)
		column_count++;
	const struct column *column = &table->columns[fuzz_random_below(seed, column_count)];
	struct any_array rows = table_rows(table, profile);
	size_t row = table->has_blank + fuzz_random_below(seed, rows.count - table->has_blank);
	size_t end = fuzz_random_below(seed, 4) ? row + 1 : rows.count;
	for (; row < end; row++)
		spoil_value(seed, profile, column, rows.items + row * table->row_size);
}
