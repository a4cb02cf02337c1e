/// Copies rows from one input profile to the merged one, and translates their references and times.
#pragma once

#include "profile/schema.h"

struct merge_output {
	struct profile *profile;
	struct map *interned; ///< For each table, from the hash of a row to its number plus 1.
	size_t site_quota; ///< For each input.
};

struct merge_input {
	struct merge_output *job;
	struct profile *profile;
	bool is_first;
	uint64_t offset_ns; ///< From the job's start to its own.
	uint32_t **new_rows; ///< For each table, by the input's row; NULL until that table is copied.
};

/// Maps the input's row numbers to those of the merged profile. All are 0 at first.
uint32_t *input_new_rows(struct merge_input *input, const char *table_name);
void drop_merge_input(struct merge_input *input);

/// Translates a row in place. All rows that it refers to must have been copied.
void translate_row(struct merge_input *input, const struct table *table, void *row);
/// Adds `row` to `sum` by the rules of the columns. `is_first` says that `sum` holds no row yet.
void combine_row(const struct table *table, void *sum, const void *row, bool is_first);
/// Appends every row.
void copy_table(struct merge_input *input, const char *table_name);
/// The same for a table in which equal rows are one.
void copy_distinct(struct merge_input *input, const char *table_name);
/// Finds or adds a row of such a table.
uint32_t job_intern(struct merge_output *job, const struct table *table, const void *row);

/// The sites, and the tables that are sorted by site.
void merge_sites(struct merge_input *input);
