#include "unit.h"

#include "base/clock.h"
#include "base/units.h"

struct reading {
	const char *text;
	uint64_t value;
};

static void check_readings(struct error *(*parse)(const char *, uint64_t *), const struct reading *readings)
{
	for (; readings->text; readings++) {
		uint64_t value = 0;
		assert_ok(parse(readings->text, &value));
		assert_int_equal(value, readings->value);
	}
}

TEST(sizes_are_read_as_people_type_them)
{
	static const struct reading readings[] = {
		{ "0", 0 },
		{ "512K", 512 * KIB },
		{ "1.5 GiB", 1536 * MIB },
		{ "2gb", 2 * GIB },
		{ " 3\xc2\xa0MB ", 3 * MIB },
		{ ".5k", 512 },
		{ "1,048,576", MIB },
		{ "1_000 bytes", 1000 },
		{ "18446744073709551615", UINT64_MAX },
		{ 0 },
	};
	check_readings(parse_size, readings);
}

TEST(doubtful_sizes_are_refused)
{
	static const char *const texts[] = { "",          "K",   "-1",    "1,5G",
					     "1,500 GiB", "1e6", "0x10",  "1 2",
					     "1.2.3",     "1|k", "1k|kb", "18446744073709551616",
					     "99999999T" };
	for (size_t i = 0; i < LENGTH(texts); i++) {
		uint64_t bytes = 7;
		assert_fails(parse_size(texts[i], &bytes), "is not a size");
		assert_int_equal(bytes, 7);
	}
}

TEST(durations_counts_and_flags_are_read)
{
	static const struct reading durations[] = {
		{ "2.5s", 2500 * NS_PER_MS },
		{ "300 ms", 300 * NS_PER_MS },
		{ "10min", 600 * NS_PER_S },
		{ "3", 3 * NS_PER_S },
		{ "7µs", 7000 },
		{ 0 },
	};
	check_readings(parse_duration, durations);
	check_readings(parse_count, (const struct reading[]){ { "12,345", 12345 }, { 0 } });
	uint64_t count;
	assert_fails(parse_count("1.5", &count), "not a whole number");

	bool flag = false;
	assert_ok(parse_flag("On", &flag));
	assert_true(flag);
	assert_ok(parse_flag("FALSE", &flag));
	assert_false(flag);
	assert_fails(parse_flag("maybe", &flag), "neither yes nor no");
}

TEST(figures_round_into_the_next_unit)
{
	assert_string_equal(format_size(1023).text, "1023 B");
	assert_string_equal(format_size(MIB - 1).text, "1.0 MiB");
	assert_string_equal(format_size(921 * MIB).text, "921 MiB");
	assert_string_equal(format_size(UINT64_MAX).text, "16.0 EiB");
	assert_string_equal(format_duration(340 * NS_PER_MS).text, "340 ms");
	assert_string_equal(format_duration(NS_PER_S - 1).text, "1.00 s");
	assert_string_equal(format_duration(200 * NS_PER_S).text, "3 min 20 s");
	assert_string_equal(format_duration(UINT64_MAX).text, "5124095 h 34 min");
	assert_string_equal(format_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
}

TEST(printed_figures_read_back)
{
	uint64_t seed = 1;
	for (int i = 0; i < 10000; i++) {
		uint64_t value = random_next(&seed) >> (4 + i % 60), back = 0;
		assert_ok(parse_count(format_count(value).text, &back));
		assert_int_equal(back, value);
		assert_ok(parse_size(format_size(value).text, &back));
		assert_in_range(back, value - value / 20, value + value / 20);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sizes_are_read_as_people_type_them),
		cmocka_unit_test(doubtful_sizes_are_refused),
		cmocka_unit_test(durations_counts_and_flags_are_read),
		cmocka_unit_test(figures_round_into_the_next_unit),
		cmocka_unit_test(printed_figures_read_back),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
