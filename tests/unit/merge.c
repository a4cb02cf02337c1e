/// The tests walk the schema, so merging cannot forget a new table or column.
#include "unit.h"

#include "profile/merge/merge.h"
#include "profile/store.h"
#include "scratch.h"

#include <string.h>

#define TABLES_END (profile_tables + profile_table_count)

TEST(every_column_of_a_combined_table_has_a_rule)
{
	for (const struct table *table = profile_tables; table < TABLES_END; table++)
		for (const struct column *column = table->columns; column->name; column++)
			if (table->merge == ROWS_COMBINED && column->merge == MERGE_UNSET)
				fail_msg("%s.%s needs a .merge in schema.c", table->name, column->name);
}

/// Every table has two rows, and every value is 1 where that is valid.
static struct profile *profile_of_ones(void)
{
	struct profile *profile = profile_new();
	profile_intern(profile, "one");
	for (const struct table *table = profile_tables; table < TABLES_END; table++) {
		if (!table->single)
			any_array_extend(table_array(table, profile), 2, table->row_size);
		struct any_array rows = table_rows(table, profile);
		for (size_t i = table->has_blank; i < rows.count; i++)
			for (const struct column *column = table->columns; column->name; column++)
				column_set(column, rows.items + i * table->row_size,
					   i > 1 || !column->refers ||
						   strcmp(column->refers, table->name) != 0);
	}
	profile->run.time_unit = TIME_NS;
	return profile;
}

static bool has_value(const struct profile *profile, const struct table *table, const struct column *column)
{
	struct any_array rows = table_rows(table, profile);
	for (size_t i = 0; i < rows.count; i++)
		if (column_get(column, rows.items + i * table->row_size))
			return true;
	return false;
}

TEST(merging_drops_only_what_the_schema_says)
{
	SCOPED(profile) struct profile *input = profile_of_ones();
	// Merging keeps only the stacks in use, and makes resources of one name into one.
	input->sites.items[1].node = 2;
	input->resources.items[1].name = profile_intern(input, "other");
	ARRAY_EACH(moment, &input->moments)
		moment->time = 100;
	assert_ok(profile_save(input, "in.tally", NULL));
	SCOPED(profile) struct profile *job = NULL;
	assert_ok(profile_merge((char *[]){ "in.tally" }, 1, &job));

	for (const struct table *table = profile_tables; table < TABLES_END; table++) {
		for (const struct column *column = table->columns; column->name; column++) {
			bool is_kept = table->merge != ROWS_DROPPED && column->merge != MERGE_DROPPED;
			if (has_value(input, table, column) && has_value(job, table, column) != is_kept)
				fail_msg("%s.%s is %s", table->name, column->name, is_kept ? "lost" : "kept");
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_column_of_a_combined_table_has_a_rule),
		cmocka_unit_test(merging_drops_only_what_the_schema_says),
	};
	return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
