#include "unit.h"

#include "base/array.h"
#include "base/intern.h"
#include "base/memory.h"
#include "base/varint.h"

TEST(map_agrees_with_an_array)
{
	enum {
		KEYS = 500
	};
	uint32_t model[KEYS] = { 0 };
	SCOPED(map) struct map map = { 0 };
	uint64_t seed = 1;
	for (uint32_t step = 1; step < 50000; step++) {
		uint64_t key = random_below(&seed, KEYS);
		model[key] = random_below(&seed, 2) ? step : 0;
		if (model[key])
			map_put(&map, key << 40, step);
		else
			map_remove(&map, key << 40);
		if (step % 100)
			continue;
		size_t count = 0;
		for (key = 0; key < KEYS; key++) {
			assert_int_equal(map_get(&map, key << 40), model[key]);
			count += model[key] != 0;
		}
		assert_int_equal(map.count, count);
	}
}

TEST(array_keeps_its_items_as_it_grows)
{
	SCOPED(array) ARRAY(size_t) numbers = { 0 };
	array_add(&numbers, 0);
	for (size_t i = 1; i < 1000; i++)
		assert_int_equal(array_add(&numbers, numbers.items[i - 1] + 1), i);
	assert_int_equal(array_extend(&numbers, 3)[2], 0);
	size_t sum = 0;
	ARRAY_EACH(number, &numbers)
		sum += *number;
	assert_int_equal(sum, 999 * 1000 / 2);
}

TEST(pool_numbers_equal_text_alike)
{
	SCOPED(string_pool) struct string_pool pool = { 0 };
	assert_int_equal(string_pool_intern(&pool, NULL), 0);
	const char *first = string_pool_text(&pool, string_pool_intern_n(&pool, "first word", 5));
	for (int round = 0; round < 2; round++) {
		for (int i = 2; i < 2000; i++) {
			SCOPED(memory) char *text = string_format("%*d", i % 500 ? 1 : 200000, i);
			assert_int_equal(string_pool_intern(&pool, text), i);
			assert_string_equal(string_pool_text(&pool, (uint32_t)i), text);
		}
	}
	assert_string_equal(first, "first");
	assert_string_equal(string_pool_text(&pool, UINT32_MAX), "");
}

TEST(pool_finds_what_was_appended_or_copied)
{
	SCOPED(string_pool) struct string_pool pool = { 0 };
	SCOPED(string_pool) struct string_pool copy = { 0 };
	assert_int_equal(string_pool_append(&pool, "a", 1), 1);
	assert_int_equal(string_pool_append(&pool, "", 0), 2);
	assert_int_equal(string_pool_append(&pool, "b", 1), 3);
	string_pool_copy(&pool, &copy);
	assert_int_equal(string_pool_intern(&pool, "b"), 3);
	assert_int_equal(string_pool_intern(&copy, "b"), 3);
	assert_int_equal(string_pool_intern(&copy, ""), 0);
}

TEST(pool_takes_back_only_what_was_borrowed_and_is_unused)
{
	SCOPED(string_pool) struct string_pool pool = { 0 };
	assert_int_equal(string_pool_intern(&pool, "old"), 1);
	assert_int_equal(string_pool_borrow(&pool, "old", 3), 1);
	assert_int_equal(string_pool_borrow(&pool, "used", 4), 2);
	assert_int_equal(string_pool_borrow(&pool, "idle", 4), 3);
	assert_int_equal(string_pool_borrow(&pool, "taken", 5), 4);
	assert_int_equal(string_pool_intern(&pool, "taken"), 4);
	string_pool_sweep(&pool, (bool[5]){ [2] = true });
	assert_string_equal(string_pool_text(&pool, 3), "");
	assert_int_equal(string_pool_borrow(&pool, "new", 3), 3);
	const char *const texts[] = { "", "old", "used", "new", "taken", "idle" };
	for (uint32_t i = 0; i < LENGTH(texts); i++)
		assert_int_equal(string_pool_intern(&pool, texts[i]), i);
}

TEST(varints_read_back_whole_or_not_at_all)
{
	uint64_t seed = 2;
	for (int i = 0; i < 10000; i++) {
		uint64_t value = random_next(&seed) >> i % 64, back = 0;
		uint8_t bytes[VARINT_MAX_BYTES];
		const uint8_t *end = varint_put(bytes, value), *at = bytes;
		assert_true(varint_get(&at, end, &back) && at == end);
		assert_int_equal(back, value);
		at = bytes;
		assert_false(varint_get(&at, end - 1, &back));
		assert_int_equal(zigzag_decode(zigzag_encode(value)), value);
	}
}

TEST(varint_beyond_64_bits_is_refused)
{
	const uint8_t bytes[] = { 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x02 }, *at = bytes;
	uint64_t value;
	assert_false(varint_get(&at, bytes + sizeof bytes, &value));
}

TEST(pages_of_any_size_are_zeroed_and_writable)
{
	static const size_t sizes[] = { 0, 1, 4097, 2 << 20, (5 << 20) + 1 };
	for (size_t i = 0; i < LENGTH(sizes); i++) {
		char *pages = pages_new(sizes[i]);
		if (sizes[i])
			assert_int_equal(pages[sizes[i] - 1]++, 0);
		pages_free(pages, sizes[i]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(map_agrees_with_an_array),
		cmocka_unit_test(array_keeps_its_items_as_it_grows),
		cmocka_unit_test(pool_numbers_equal_text_alike),
		cmocka_unit_test(pool_finds_what_was_appended_or_copied),
		cmocka_unit_test(pool_takes_back_only_what_was_borrowed_and_is_unused),
		cmocka_unit_test(varints_read_back_whole_or_not_at_all),
		cmocka_unit_test(varint_beyond_64_bits_is_refused),
		cmocka_unit_test(pages_of_any_size_are_zeroed_and_writable),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
