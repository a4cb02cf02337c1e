/// Selectors, moments, windows and estimates.
#include "query/caveats.h"
#include "query/timeline.h"
#include "sketch.h"

#include <math.h>

static struct analysis *two_processes(void)
{
	struct profile *profile = sketch_new();
	uint32_t python = sketch_process(profile, 200, "/usr/bin/python3 plot.py 100");
	profile->processes.items[2].rank = 3;
	uint32_t worker =
		(uint32_t)array_add(&profile->threads, { 2, 201, profile_intern(profile, "worker") });
	array_add(&profile->contexts, { 0, profile_intern(profile, "client") });
	array_add(&profile->contexts, { 1, profile_intern(profile, "login") });
	array_add(&profile->contexts, { 0, profile_intern(profile, "login") });
	array_add(&profile->resources, { profile_intern(profile, "file") });

	sketch_site(profile, "main|parse+read_token", 1)->context = 1;
	sketch_site(profile, "main|parse|cache", 2)->context = 2;
	sketch_site(profile, "main|draw", 4)->context = 3;
	sketch_site(profile, "main|plot", 8)->thread = python;
	sketch_site(profile, "run|plot", 16)->thread = worker;
	sketch_site(profile, "main|open_log", 1)->resource = 1;
	return analysis_new(profile, NULL);
}

TEST(selectors_pick_their_sites)
{
	SCOPED(analysis) struct analysis *analysis = two_processes();
	assert_total(analysis, 31, 0);
	assert_total(analysis, 5, .metric = "Calls");
	assert_total(analysis, 7, .processes = WORDS("100"));
	assert_total(analysis, 24, .processes = WORDS("python3"));
	assert_total(analysis, 24, .processes = WORDS("plot.py"));
	assert_total(analysis, 31, .processes = WORDS("demo, 200"));
	assert_total(analysis, 24, .ranks = WORDS("2-4"));
	assert_total(analysis, 0, .ranks = WORDS("3"), .processes = WORDS("demo"));
	assert_total(analysis, 16, .threads = WORDS("worker"));
	assert_total(analysis, 23, .threads = WORDS("201", "100"));
	assert_total(analysis, 3, .contexts = WORDS("client"));
	assert_total(analysis, 6, .contexts = WORDS("login"));
	assert_total(analysis, 2, .contexts = WORDS("client/login"));
	assert_total(analysis, 1, .focus = WORDS("read_"));
	assert_total(analysis, 5, .focus = WORDS("^(parse|draw)$"), .ignore = WORDS("cache"));
	assert_total(analysis, 0, .focus = WORDS("absent"));
	assert_total(analysis, 1, .resource = "file");
	assert_false(sketch_reading(analysis, (struct selection){ .resource = "file" }).is_bytes);
}

TEST(a_word_that_matches_nothing_lists_the_choices)
{
	SCOPED(analysis) struct analysis *analysis = two_processes();
	assert_refused(analysis, "100 (demo), 200 (python3)", .processes = WORDS("ruby"));
	assert_refused(analysis, "no process '10'", .processes = WORDS("10"));
	assert_refused(analysis, "no process ''", .processes = WORDS(""));
	assert_refused(analysis, "201 (worker)", .threads = WORDS("7"));
	assert_refused(analysis, "client/login", .contexts = WORDS("gin"));
	assert_refused(analysis, "memory, file", .resource = "socket");
	assert_refused(analysis, "temporary", .metric = "size");
	assert_refused(analysis, "--ignore: '(' is not a regular expression", .ignore = WORDS("("));
}

/// Moments, one a second: start, tick, go, tick, go, end. Sites hold 1, 10, 100 and 1000 bytes.
static struct profile *history(void)
{
	struct profile *profile = sketch_new();
	static const uint8_t kinds[] = { MOMENT_START, MOMENT_TICK, MOMENT_MARK,
					 MOMENT_TICK,  MOMENT_MARK, MOMENT_END };
	for (size_t i = 0; i < LENGTH(kinds); i++)
		array_add(&profile->moments, { i * NS_PER_S, kinds[i],
					       kinds[i] == MOMENT_MARK ? profile_intern(profile, "go") : 0 });
	profile->resources.items[0].peak_time = 2300 * NS_PER_MS;
	sketch_site(profile, "early", 1);
	sketch_site(profile, "kept", 10)->unfreed = (struct amount){ 1, 10 };
	sketch_site(profile, "brief", 100)->temporary_count = 1;
	sketch_site(profile, "child", 1000)->unfreed = (struct amount){ 1, 1000 };
	array_add(&profile->cells, { 1, 0, 3, FATE_FREED, 1, 1 });
	array_add(&profile->cells, { 2, 2, 5, FATE_LIVE, 1, 10 });
	array_add(&profile->cells, { 3, 2, 2, FATE_TEMPORARY, 1, 100 });
	array_add(&profile->cells, { 4, 1, 2, FATE_UNFREED, 1, 1000 });
	return profile;
}

TEST(moments_and_windows_come_from_the_cells)
{
	SCOPED(analysis) struct analysis *analysis = analysis_new(history(), NULL);
	assert_total(analysis, 0, .at = "start");
	assert_total(analysis, 1, .at = "1s");
	assert_total(analysis, 1001, .at = "go#1");
	assert_total(analysis, 11, .at = "3.2s");
	assert_total(analysis, 10, .at = "go");
	assert_total(analysis, 1010, .at = "end");
	assert_total(analysis, 1111, .at = "peak");
	assert_total(analysis, 10, .from = "go", .to = "go");
	assert_total(analysis, 1010, .from = "1s");
	assert_total(analysis, 110, .metric = "bytes", .from = "go#1");
	assert_total(analysis, 2, .metric = "calls", .to = "go#1");
	assert_total(analysis, 1000, .metric = "unfreed", .to = "go#1");
	assert_total(analysis, 1, .metric = "temporary", .from = "go#1");
	assert_total(analysis, 0, .metric = "temporary", .from = "3s");
}

TEST(a_moment_without_meaning_is_refused)
{
	SCOPED(analysis) struct analysis *analysis = analysis_new(history(), NULL);
	assert_refused(analysis, "start, peak, end, a time, go", .at = "stop");
	assert_refused(analysis, "#1 to #2", .at = "go#3");
	assert_refused(analysis, "#1 to #2", .at = "go#0");
	assert_refused(analysis, "after the end", .at = "1h");
	assert_refused(analysis, "comes after", .from = "3s", .to = "1s");
	assert_refused(analysis, "both round to 1.00 s", .from = "0.9s", .to = "1.1s");
	assert_refused(analysis, "one or the other", .at = "1s", .from = "start");
	assert_refused(analysis, "not --at", .metric = "calls", .at = "1s");
	assert_refused(analysis, "--metric live", .metric = "peak", .from = "1s");

	struct profile *cut = history();
	cut->cells.count--;
	cut->damage = string_copy("chunk 9 is cut short");
	SCOPED(analysis) struct analysis *damaged = analysis_new(cut, NULL);
	assert_refused(damaged, "cut off", .at = "1s");
	assert_total(damaged, 1111, .at = "peak");
}

static void assert_window(const struct analysis *analysis, struct selection selection, const char *expected)
{
	SCOPED(query) struct query *query = sketch_query(analysis, selection);
	SCOPED(memory) char *text = query_describe_window(query);
	assert_string_equal(text, expected);
}

TEST(rounding_is_told)
{
	SCOPED(analysis) struct analysis *analysis = analysis_new(history(), NULL);
	assert_window(analysis, (struct selection){ .at = "1.2s" }, "at 1.00 s (rounded from 1.20 s)");
	assert_window(analysis, (struct selection){ .at = "go" }, "at go#2 (4.00 s)");
	assert_window(analysis, (struct selection){ .at = "peak" }, "at the peak (2.30 s)");
	assert_window(analysis, (struct selection){ .metric = "calls", .from = "peak" },
		      "from go#1 (rounded from the peak at 2.30 s) to the end");
}

TEST(time_may_be_counted_in_calls_or_bytes)
{
	struct profile *profile = history();
	profile->run.time_unit = TIME_CALLS;
	SCOPED(analysis) struct analysis *analysis = analysis_new(profile, NULL);
	assert_window(analysis, (struct selection){ .at = "1,000,000,000 calls" }, "at 1,000,000,000 calls");
	assert_refused(analysis, "counts time in calls", .at = "1s");
	profile->run.time_unit = TIME_BYTES;
	assert_total(analysis, 1, .at = "1G");
}

TEST(a_series_agrees_with_each_moment)
{
	SCOPED(analysis) struct analysis *analysis = analysis_new(history(), NULL);
	SCOPED(query) struct query *query = sketch_query(analysis, (struct selection){ .metric = "live" });
	SCOPED(series) struct series *series = series_new(query, GROUP_OWNER, 1);
	assert_string_equal(stacks_label(query->stacks, series->rows.items[0])->name, "child");
	for (uint32_t moment = 0; moment < series->moment_count; moment++) {
		struct query then = query_with_window(query, window_between(query->profile, 0, moment));
		assert_int_equal(series_line(series, 0)[moment] + series_line(series, 1)[moment],
				 query_total(&then).amount.bytes);
	}
}

TEST(coarse_sites_are_estimates_at_ticks_only)
{
	struct profile *profile = history();
	profile->sites.items[2].flags = SITE_COARSE;
	SCOPED(analysis) struct analysis *analysis = analysis_new(profile, NULL);
	struct reading at_tick = sketch_reading(analysis, (struct selection){ .at = "3s" });
	assert_true(at_tick.estimated);
	assert_int_equal(at_tick.error, 10);
	assert_false(sketch_reading(analysis, (struct selection){ .at = "go" }).estimated);
	assert_false(sketch_reading(analysis, (struct selection){ .at = "peak" }).estimated);
}

TEST(the_stated_error_covers_the_truth_95_times_in_100)
{
	enum {
		RUNS = 400,
		BLOCKS = 20000,
		BLOCK_BYTES = 64,
		ONE_IN = 100,
	};
	uint64_t seed = 1;
	int bytes_covered = 0, calls_covered = 0;
	for (int run = 0; run < RUNS; run++) {
		uint64_t count = 0;
		for (int block = 0; block < BLOCKS; block++)
			count += random_below(&seed, ONE_IN) ? 0 : ONE_IN;
		struct profile *profile = sketch_new();
		struct site *site = sketch_site(profile, "main", count * BLOCK_BYTES);
		site->allocated.count = count;
		site->flags = SITE_ESTIMATED;
		site->spread_bytes = (ONE_IN - 1) * BLOCK_BYTES;
		SCOPED(analysis) struct analysis *analysis = analysis_new(profile, NULL);
		struct reading bytes = sketch_reading(analysis, (struct selection){ .metric = "bytes" });
		struct reading calls = sketch_reading(analysis, (struct selection){ .metric = "calls" });
		bytes_covered += fabs((double)bytes.number - BLOCKS * BLOCK_BYTES) <= (double)bytes.error;
		calls_covered += fabs((double)calls.number - BLOCKS) <= (double)calls.error;
	}
	assert_in_range(bytes_covered, RUNS * 92 / 100, RUNS * 98 / 100);
	assert_in_range(calls_covered, RUNS * 92 / 100, RUNS * 98 / 100);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(selectors_pick_their_sites),
		cmocka_unit_test(a_word_that_matches_nothing_lists_the_choices),
		cmocka_unit_test(moments_and_windows_come_from_the_cells),
		cmocka_unit_test(a_moment_without_meaning_is_refused),
		cmocka_unit_test(rounding_is_told),
		cmocka_unit_test(time_may_be_counted_in_calls_or_bytes),
		cmocka_unit_test(a_series_agrees_with_each_moment),
		cmocka_unit_test(coarse_sites_are_estimates_at_ticks_only),
		cmocka_unit_test(the_stated_error_covers_the_truth_95_times_in_100),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
