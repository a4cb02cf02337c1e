/// The text and the JSON of a report.
#include "profile/schema.h"
#include "profile/validate.h"
#include "sketch.h"
#include "views/json/document.h"
#include "views/text/report.h"

enum form {
	ASCII,
	UNICODE,
	JSON,
};

/// Takes over `profile`. The caller frees the result.
static char *render(struct profile *profile, enum form form, size_t width)
{
	const struct selection selection = { 0 };
	SCOPED(analysis) struct analysis *analysis = analysis_new(profile, NULL);
	SCOPED(query) struct query *query = sketch_query(analysis, selection);
	char *text = NULL;
	size_t size = 0;
	struct page page = { open_memstream(&text, &size), width, form == UNICODE };
	if (form == JSON)
		document_write(query, 1, page.out);
	else
		assert_ok(report_print(
			&(struct report){ &page, query, &selection, { .top = 3, .threshold = 0.05 } }));
	fclose(page.out);
	return text;
}

static struct profile *example(void)
{
	struct profile *profile = sketch_new();
	uint32_t thread = sketch_process(profile, 200, "/usr/bin/sort -n");
	sketch_site(profile, "main|load|grow@7|xmalloc", 3 * MIB);
	sketch_site(profile, "main|café\033[2J\xff\"", MIB)->thread = thread;
	array_add(&profile->samples, { .heap_bytes = MIB });
	array_add(&profile->samples, { .time = 5 * NS_PER_S, .heap_bytes = 4 * MIB });
	profile->resources.items[0].peak_time = 6 * NS_PER_S;
	return profile;
}

TEST(the_summary_answers_the_question)
{
	struct profile *profile = example();
	profile_note(profile, "static", 0, "busybox, which is static.");
	SCOPED(memory) char *text = render(profile, UNICODE, 100);
	assert_contains(text, "heaptally: demo    exit 0, 10.0 s, 2 processes\n");
	assert_contains(text, "Peak 4.0 MiB of heap at 6.00 s, all processes together    ▂▂");
	assert_contains(text, "  demo (100) 3.0 MiB    sort -n (200) 1.0 MiB\n");
	assert_contains(text, "  grow  a.c:7            3.0 MiB    75%       1  main > load\n");
	assert_contains(text, "Not seen: busybox, which is static.\n");
	assert_null(strchr(text, '~'));
}

TEST(names_stay_text)
{
	SCOPED(memory) char *unicode = render(example(), UNICODE, 100);
	assert_contains(unicode, "café\\x1b[2J\\xff\"");
	SCOPED(memory) char *json = render(example(), JSON, 0);
	assert_contains(json, "\"place\": {\"function\": \"grow\", \"file\": \"/src/a.c\", \"line\": 7}");
	assert_contains(json, "\"sites_omitted\": 1,");

	struct profile *profile = example();
	profile->sites.items[2].at_peak.bytes = GIB;
	SCOPED(memory) char *escaped = render(profile, JSON, 0);
	assert_contains(escaped, "\"café\\u001b[2J\\\\xff\\\"\"");

	SCOPED(memory) char *ascii = render(example(), ASCII, 100);
	for (const char *at = ascii; *at; at++)
		assert_true(*at == '\n' || (*at >= ' ' && *at <= '~'));
}

static struct profile *sampled(void)
{
	struct profile *profile = example();
	profile->run.sample_bytes = 8 * KIB;
	profile->sites.items[1].flags = SITE_ESTIMATED;
	profile->sites.items[1].spread_bytes = 8 * KIB;
	return profile;
}

TEST(estimates_are_marked_with_their_error)
{
	SCOPED(memory) char *text = render(sampled(), UNICODE, 100);
	assert_contains(text, "Peak ~4.0 MiB ±8% of heap");
	assert_contains(text, "~3.0 MiB ±11%");
	assert_contains(text, "sort -n (200) 1.0 MiB");
	assert_contains(text, "~ marks an estimate from samples, one every 8.0 KiB");
	SCOPED(memory) char *json = render(sampled(), JSON, 0);
	assert_contains(json, "\"estimated\": true");
	assert_contains(json, "\"peak_error\": 314639");
}

TEST(doubts_about_the_recording_are_stated)
{
	struct profile *profile = example();
	profile->run.complete = false;
	profile->run.contradiction_count = 2;
	profile->run.waited_ns = 4 * NS_PER_S;
	sketch_site(profile, "main|*", 1);
	sketch_site(profile, "!|lost", 1);
	SCOPED(memory) char *text = render(profile, ASCII, 200);
	assert_contains(text, "incomplete");
	assert_contains(text, "2 allocations returned an address that was still live");
	assert_contains(text, "waited 4.00 s");
	assert_contains(text, "[small stacks];");
	assert_contains(text, "start with [truncated]");
}

TEST(an_empty_profile_has_a_report)
{
	SCOPED(memory) char *text = render(profile_new(), ASCII, 80);
	assert_contains(text, "No heap was seen in use");
	SCOPED(memory) char *json = render(profile_new(), JSON, 0);
	assert_contains(json, "\"exit\": null");
	assert_contains(json, "\"sites\": []");
}

static void assert_fitted(const char *name, size_t columns, const char *expected)
{
	SCOPED(memory) char *fitted = page_fit_name(&(struct page){ .unicode = true }, name, columns);
	assert_string_equal(fitted, expected);
}

TEST(long_names_lose_what_matters_least)
{
	const char *name = "app::Index<std::map<int, std::vector<char>>>::insert";
	assert_fitted(name, 60, name);
	assert_fitted(name, 32, "app::Index<std::map<…>>::insert");
	assert_fitted(name, 24, "app::Index<…>::insert");
	assert_fitted(name, 16, "Index<…>::insert");
	assert_fitted(name, 4, "ins…");
	assert_fitted("app::Log<long long>::operator<<", 24, "app::Log<…>::operator<<");
	assert_fitted("<app::Tree<u32, u64> as core::clone::Clone>::clone", 20, "app::Tree<…>::clone");
	assert_fitted("app::server::run::{{closure}}", 18, "run::{{closure}}");
	assert_fitted("日本語の関数", 7, "日本語…");
}

TEST(no_line_is_wider_than_the_page)
{
	for (size_t width = 70; width < 130; width += 7) {
		struct profile *profile = example();
		sketch_site(profile,
			    "main|a_caller_with_a_name_that_goes_on_and_on_and_on_and_on_and_on_and_on|"
			    "some::deep::space::Table<std::basic_string<char, std::char_traits<char>>>::"
			    "insert_with_a_name_that_goes_on_and_on_and_on_and_on_and_on@1234",
			    GIB);
		SCOPED(memory) char *text = render(profile, ASCII, width);
		for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
			REQUIRE(strlen(line) <= width, "over %zu columns: %s\n", width, line);
	}
}

TEST(an_old_ledger_from_after_the_teardown_gets_a_warning)
{
	for (int is_old = 0; is_old < 2; is_old++) {
		struct profile *profile = sketch_new();
		sketch_site(profile, "main|fill", 100 * MIB);
		profile->run.has_own_peaks = !is_old;
		profile->rss_summary.peak_bytes = 105 * MIB;
		array_extend(&profile->ledgers, 1 - LESSER(profile->ledgers.count, 1));
		array_add(&profile->ledgers, { 1, OCCASION_PEAK, .live = 5 * MIB, .kept = 100 * MIB });
		SCOPED(memory) char *text = render(profile, ASCII, 100);
		assert_int_equal(strstr(text, "An earlier version") != NULL, is_old);
	}
}

/// Fills every table with rows that refer to each other validly, and otherwise make no sense.
static struct profile *nonsense(uint64_t *seed)
{
	static const char *const texts[] = { "<", "<a as >", "operator<", "a::",  "'",
					     " ", "/",       "\xe2\x80",  "x<y>>" };
	struct profile *profile = profile_new();
	for (size_t i = 0; i < LENGTH(texts); i++)
		profile_intern(profile, texts[i]);
	for (const struct table *table = profile_tables; table < profile_tables + profile_table_count;
	     table++) {
		if (!table->single)
			any_array_extend(table_array(table, profile), random_below(seed, 12),
					 table->row_size);
		struct any_array rows = table_rows(table, profile);
		for (size_t row = table->has_blank; row < rows.count; row++) {
			for (const struct column *column = table->columns; column->name; column++) {
				uint64_t wild = random_next(seed) >> random_below(seed, 64);
				uint64_t value = column->refers ? wild % 12 : wild & 1 ? wild : row;
				column_set(column, rows.items + row * table->row_size, value);
			}
		}
	}
	ROWS_EACH(site, &profile->sites)
		site->resource = RESOURCE_HEAP;
	profile_validate(profile);
	return profile;
}

TEST(a_profile_that_makes_no_sense_still_prints)
{
	uint64_t seed = 3;
	for (unsigned round = 0; round < 1500; round++) {
		SCOPED(memory) char *text = render(nonsense(&seed), round % 3, 40 + round % 70);
		assert_contains(text, round % 3 == JSON ? "\"sites\": [" : "heaptally: ");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_summary_answers_the_question),
		cmocka_unit_test(names_stay_text),
		cmocka_unit_test(estimates_are_marked_with_their_error),
		cmocka_unit_test(doubts_about_the_recording_are_stated),
		cmocka_unit_test(an_empty_profile_has_a_report),
		cmocka_unit_test(long_names_lose_what_matters_least),
		cmocka_unit_test(no_line_is_wider_than_the_page),
		cmocka_unit_test(an_old_ledger_from_after_the_teardown_gets_a_warning),
		cmocka_unit_test(a_profile_that_makes_no_sense_still_prints),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
