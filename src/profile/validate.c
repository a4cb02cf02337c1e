/// Checks and repairs the references between the tables of a loaded profile.
#include "profile/validate.h"

#include "base/memory.h"
#include "profile/schema.h"

#include <string.h>

void profile_add_blanks(struct profile *profile)
{
	for (const struct table *table = profile_tables; table < profile_tables + profile_table_count;
	     table++)
		if (table->has_blank)
			any_array_extend(table_array(table, profile), 1, table->row_size);
}

static uint64_t column_limit(const struct profile *profile, const struct column *column)
{
	if (!column->refers)
		return column->limit;
	const struct table *target = table_named(column->refers);
	size_t count = target ? table_rows(target, profile).count : profile->strings.texts.count;
	return GREATER(count, 1);
}

static bool repair_column(struct profile *profile, const struct table *table, struct column column)
{
	uint64_t limit = column_limit(profile, &column);
	bool backwards = column.refers && strcmp(column.refers, table->name) == 0, repaired = false;
	struct any_array rows = table_rows(table, profile);
	for (size_t i = 0; limit && i < rows.count; i++) {
		char *row = rows.items + i * table->row_size;
		uint64_t value = column_get(&column, row);
		if (value && value >= (backwards ? i : limit)) {
			column_set(&column, row, 0);
			repaired = true;
		}
	}
	return repaired;
}

static void report_damage(struct profile *profile, const char *table)
{
	if (!profile->damage)
		profile->damage = string_format("its table of %s is inconsistent", table);
}

/// Keeps the rows up to the first that is out of order.
#define KEEP_SORTED(profile, stored_name, table, key) \
	for (size_t i = 1; i < (profile)->table.count; i++) { \
		if ((profile)->table.items[i].key < (profile)->table.items[i - 1].key) { \
			(profile)->table.count = i; \
			report_damage(profile, stored_name); \
		} \
	}

static void repair_table(struct profile *profile, const struct table *table)
{
	for (const struct column *column = table->columns; column->name; column++)
		if (repair_column(profile, table, *column))
			report_damage(profile, table->name);
}

static void check_orders(struct profile *profile)
{
	KEEP_SORTED(profile, "samples", samples, time)
	KEEP_SORTED(profile, "cells", cells, site)
	KEEP_SORTED(profile, "reaches", reaches, site)
	KEEP_SORTED(profile, "own_peaks", own_peaks, site)
	KEEP_SORTED(profile, "usages", usages, site)
	KEEP_SORTED(profile, "shapes", histogram, site)
	KEEP_SORTED(profile, "footprints", site_rss_rows, site)
	if (profile->damage)
		profile->run.complete = false;
}

void profile_validate_table(struct profile *profile, const struct table *table)
{
	repair_table(profile, table);
	check_orders(profile);
}

void profile_validate(struct profile *profile)
{
	if (!profile->resources.count)
		array_add(&profile->resources, { .name = profile_intern(profile, "memory"), .sized = true });
	KEEP_SORTED(profile, "moments", moments, time)
	if (profile->moments.count < 2) {
		profile->moments.count = 0;
		array_add(&profile->moments, { .kind = MOMENT_START });
		array_add(&profile->moments, { .time = profile->run.end_time, .kind = MOMENT_END });
	}

	for (const struct table *table = profile_tables; table < profile_tables + profile_table_count;
	     table++)
		repair_table(profile, table);
	check_orders(profile);
}
