/// The tests walk the schema, so they cover a new table or column as it is added.
#include "unit.h"

#include "base/file.h"
#include "base/memory.h"
#include "profile/chunk.h"
#include "profile/store.h"
#include "scratch.h"

#include <zstd.h>

#define TABLES_END (profile_tables + profile_table_count)

static uint64_t value_limit(const struct profile *profile, const struct column *column)
{
	if (!column->refers)
		return column->limit ? column->limit : UINT64_MAX >> (64 - 8 * column->size);
	const struct table *target = table_named(column->refers);
	size_t count = target ? table_rows(target, profile).count : profile->strings.texts.count;
	return LESSER(count, UINT64_MAX >> (64 - 8 * column->size));
}

static void fill_column(struct profile *profile, const struct table *table, const struct column *column,
			uint64_t *seed)
{
	struct any_array rows = table_rows(table, profile);
	uint64_t limit = value_limit(profile, column);
	for (size_t i = table->has_blank; i < rows.count; i++) {
		uint64_t value = (random_next(seed) >> random_below(seed, 64)) % limit;
		if (column->refers && strcmp(column->refers, table->name) == 0)
			value = i ? value % i : 0;
		else if (column == table->columns) // A sorted table has its key first.
			value = (uint64_t)((__uint128_t)limit * i / rows.count);
		column_set(column, rows.items + i * table->row_size, value);
	}
}

static struct profile *random_profile(uint64_t seed, size_t row_count)
{
	struct profile *profile = profile_new();
	for (int i = 0; i < 20; i++) {
		SCOPED(memory) char *text = string_format("name\n%*d", i, i);
		profile_intern(profile, text);
	}
	for (const struct table *table = profile_tables; table < TABLES_END; table++)
		if (!table->single)
			any_array_extend(table_array(table, profile), row_count, table->row_size);
	for (const struct table *table = profile_tables; table < TABLES_END; table++)
		for (const struct column *column = table->columns; column->name; column++)
			fill_column(profile, table, column, &seed);
	return profile;
}

static struct buffer saved_bytes(struct profile *profile)
{
	assert_ok(profile_save(profile, "p.tally", NULL));
	char *bytes = NULL;
	size_t size = 0;
	assert_ok(file_read("p.tally", SIZE_MAX, &bytes, &size));
	return (struct buffer){ (uint8_t *)bytes, size, size };
}

static struct buffer small_file(void)
{
	SCOPED(profile) struct profile *profile = random_profile(1, 3);
	return saved_bytes(profile);
}

static struct profile *parsed(const struct buffer *file)
{
	struct profile *profile = NULL;
	assert_ok(profile_parse(file->items, file->count, PART_ALL, &profile));
	return profile;
}

static void assert_same_rows(const struct table *table, const struct profile *a, const struct profile *b)
{
	struct any_array a_rows = table_rows(table, a), b_rows = table_rows(table, b);
	assert_int_equal(a_rows.count, b_rows.count);
	for (const struct column *column = table->columns; column->name; column++)
		for (size_t at = 0; at < a_rows.count * table->row_size; at += table->row_size)
			REQUIRE(column_get(column, a_rows.items + at) ==
					column_get(column, b_rows.items + at),
				"%s.%s differs\n", table->name, column->name);
}

static void assert_same(const struct profile *a, const struct profile *b)
{
	REQUIRE(!b->damage, "%s\n", b->damage);
	for (const struct table *table = profile_tables; table < TABLES_END; table++)
		assert_same_rows(table, a, b);
	assert_int_equal(a->strings.texts.count, b->strings.texts.count);
	for (text_id i = 0; i < a->strings.texts.count; i++)
		assert_string_equal(profile_text(a, i), profile_text(b, i));
}

/// What readers rely on without checking.
static void assert_sound(const struct profile *profile)
{
	assert_true(profile->resources.count >= 1 && profile->moments.count >= 2);
	assert_false(profile->damage && profile->run.complete);
	for (const struct table *table = profile_tables; table < TABLES_END; table++) {
		struct any_array rows = table_rows(table, profile);
		for (const struct column *column = table->columns; column->name; column++) {
			for (size_t i = 0; i < rows.count && (column->refers || column->limit); i++) {
				uint64_t value = column_get(column, rows.items + i * table->row_size);
				assert_true(!value || value < value_limit(profile, column));
			}
		}
	}
	ROWS_EACH(node, &profile->nodes)
		assert_true(node->parent < node - profile->nodes.items);
}

static void add_chunk(struct buffer *file, const char *name, const void *plain, size_t size)
{
	SCOPED(memory) void *packed = memory_new(ZSTD_compressBound(size), 1);
	struct chunk_header header = { .plain_bytes = (uint32_t)size };
	header.packed_bytes = (uint32_t)ZSTD_compress(packed, ZSTD_compressBound(size), plain, size, 1);
	memcpy(header.name, name, strlen(name));
	header.checksum = chunk_checksum(&header, packed);
	buffer_add(file, &header, sizeof header);
	buffer_add(file, packed, header.packed_bytes);
}

/// A run that exited with 3, and then one more chunk.
static struct profile *parsed_with_chunk(const char *name, const char *plain, size_t size)
{
	SCOPED(array) struct buffer file = { 0 };
	buffer_add(&file, &(struct file_header){ PROFILE_MAGIC, PROFILE_VERSION },
		   sizeof(struct file_header));
	add_chunk(&file, "run", "\0\1exit\0\0\1\3", 10);
	add_chunk(&file, name, plain, size);
	add_chunk(&file, END_CHUNK, "", 0);
	struct profile *profile = parsed(&file);
	assert_int_equal(profile->run.exit, 3);
	return profile;
}

TEST(every_column_survives_saving_and_copying)
{
	for (uint64_t seed = 0; seed < 30; seed++) {
		SCOPED(profile)
		struct profile *profile = random_profile(seed, seed ? seed + 1 : CHUNK_MAX_ROWS + 5);
		SCOPED(array) struct buffer file = saved_bytes(profile);
		SCOPED(profile) struct profile *loaded = parsed(&file);
		SCOPED(profile) struct profile *copy = profile_copy(loaded);
		assert_same(profile, loaded);
		assert_same(profile, copy);
	}
}

TEST(parts_that_are_not_asked_for_are_left_out)
{
	SCOPED(array) struct buffer file = small_file();
	SCOPED(profile) struct profile *profile = NULL;
	assert_ok(profile_load("p.tally", PART_HISTOGRAM, &profile));
	assert_null(profile->damage);
	assert_int_equal(profile->cells.count, 0);
	assert_int_equal(profile->histogram.count, 3);
	assert_int_equal(profile->sites.count, 4);
}

TEST(every_cut_is_noticed_and_keeps_what_is_whole)
{
	SCOPED(array) struct buffer file = small_file();
	SCOPED(profile) struct profile *whole = parsed(&file);
	size_t most_sites = 0;
	for (size_t length = 0; length < file.count; length++) {
		SCOPED(profile) struct profile *cut = NULL;
		SCOPED(error) struct error *err = profile_parse(file.items, length, PART_ALL, &cut);
		if (err) {
			assert_contains(error_text(err), length ? "cut short" : "empty");
			assert_int_equal(most_sites, 0);
			continue;
		}
		assert_contains(cut->damage, "cut short");
		assert_sound(cut);
		most_sites = cut->sites.count;
		if (most_sites > 1)
			assert_same_rows(table_named("sites"), whole, cut);
		SCOPED(profile) struct profile *copy = profile_copy(cut);
		assert_non_null(copy->damage);
	}
	assert_int_equal(most_sites, whole->sites.count);
}

TEST(every_flipped_byte_is_noticed)
{
	SCOPED(array) struct buffer file = small_file();
	for (size_t i = 0; i < file.count; i++) {
		file.items[i] ^= 1 << i % 8;
		SCOPED(profile) struct profile *profile = NULL;
		SCOPED(error) struct error *err = profile_parse(file.items, file.count, PART_ALL, &profile);
		REQUIRE(err || profile->damage, "the flip at byte %zu went unnoticed\n", i);
		if (!err)
			assert_sound(profile);
		file.items[i] ^= 1 << i % 8;
	}
}

TEST(nonsense_with_right_checksums_is_made_safe)
{
	SCOPED(array) struct buffer file = small_file();
	for (uint64_t round = 0, seed = 1; round < 500; round++) {
		SCOPED(array) struct buffer changed = { 0 };
		buffer_add(&changed, file.items, sizeof(struct file_header));
		struct chunk_header header;
		for (size_t at = changed.count; at < file.count; at += header.packed_bytes) {
			memcpy(&header, file.items + at, sizeof header);
			at += sizeof header;
			SCOPED(memory) uint8_t *plain = memory_new(header.plain_bytes, 1);
			ZSTD_decompress(plain, header.plain_bytes, file.items + at, header.packed_bytes);
			if (header.plain_bytes && !random_below(&seed, 8))
				plain[random_below(&seed, header.plain_bytes)] =
					(uint8_t)random_below(&seed, 140);
			add_chunk(&changed, header.name, plain, header.plain_bytes);
		}
		SCOPED(profile) struct profile *profile = NULL;
		SCOPED(error)
		struct error *err = profile_parse(changed.items, changed.count, PART_ALL, &profile);
		if (!err)
			assert_sound(profile);
	}
}

TEST(foreign_and_newer_files_are_told_apart)
{
	struct profile *profile = NULL;
	assert_fails(profile_parse("desc: massif output\n", 20, PART_ALL, &profile),
		     "not a heaptally profile");
	struct file_header newer = { PROFILE_MAGIC, PROFILE_VERSION + 1 };
	assert_fails(profile_parse(&newer, sizeof newer, PART_ALL, &profile), "needs a newer heaptally");
	assert_fails(profile_load(".", PART_ALL, &profile), "Is a directory");
	assert_null(profile);
}

TEST(unknown_tables_and_columns_are_skipped)
{
	SCOPED(profile) struct profile *with_table = parsed_with_chunk("future", "anything", 8);
	assert_null(with_table->damage);

	static const char rows[] = "\1\1future\0\77\2??tid\0\0\1\52";
	SCOPED(profile) struct profile *with_column = parsed_with_chunk("threads", rows, sizeof rows - 1);
	assert_null(with_column->damage);
	assert_int_equal(with_column->threads.items[1].tid, 42);
}

TEST(value_too_wide_for_its_column_is_not_cut_down)
{
	static const char rows[] = "\1\1flags\0\0\2\x81\x02";
	SCOPED(profile) struct profile *profile = parsed_with_chunk("sites", rows, sizeof rows - 1);
	assert_non_null(profile->damage);
	assert_int_equal(profile->sites.count, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_column_survives_saving_and_copying),
		cmocka_unit_test(parts_that_are_not_asked_for_are_left_out),
		cmocka_unit_test(every_cut_is_noticed_and_keeps_what_is_whole),
		cmocka_unit_test(every_flipped_byte_is_noticed),
		cmocka_unit_test(nonsense_with_right_checksums_is_made_safe),
		cmocka_unit_test(foreign_and_newer_files_are_told_apart),
		cmocka_unit_test(unknown_tables_and_columns_are_skipped),
		cmocka_unit_test(value_too_wide_for_its_column_is_not_cut_down),
	};
	return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
