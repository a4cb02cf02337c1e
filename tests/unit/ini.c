#include "unit.h"

#include "base/ini.h"
#include "base/memory.h"

static struct error *list_entry(const struct ini_entry *entry, void *context)
{
	if (ini_name_is(entry->key, "bad-key"))
		return error_new("refused");
	fprintf(context, "%s/%s=%s|", entry->section, entry->key, entry->value);
	return NULL;
}

static struct error *check_bytes(const char *bytes, size_t size, const char *wanted)
{
	SCOPED(memory) char *listing = NULL;
	size_t length = 0;
	FILE *out = open_memstream(&listing, &length);
	struct error *err = ini_scan(bytes, size, "a.ini", list_entry, out);
	fclose(out);
	if (!err && wanted)
		assert_string_equal(listing, wanted);
	return err;
}

static struct error *check(const char *text, const char *wanted)
{
	return check_bytes(text, strlen(text), wanted);
}

TEST(every_way_of_saving_reads_alike)
{
	static const char *const texts[] = {
		"[s]\na=1\nb=x y\n",
		"\xef\xbb\xbf[s]\r\na = 1\r\n\r\nb = x y",
		"[s]\ra=1\rb=x y\r",
		"; one\n# two\n  [ s ] ; three\n\ta: 1 # four\n\t\tb = x y\t; five\n",
		"[s]\na = \"1\" ; \"one\"\nb = 'x y'\n",
		"[s]\n\u00a0a\u00a0=\u00a01\u00a0\nb = “x y”\n",
	};
	for (size_t i = 0; i < LENGTH(texts); i++)
		assert_ok(check(texts[i], "s/a=1|s/b=x y|"));
	assert_ok(check_bytes("\xff\xfe"
			      "a\0=\0\xe9\0\r\0\n\0",
			      12, "/a=é|"));
	assert_ok(check("", ""));
}

TEST(values_keep_their_own_marks)
{
	assert_ok(check("a = \" x ; y \"\nb = C#;d\nc = std::map=1\nd = ; none\ne = \"x\" \"y\"\n",
			"/a= x ; y |/b=C#;d|/c=std::map=1|/d=|/e=\"x\" \"y\"|"));
}

TEST(long_lines_stay_whole)
{
	SCOPED(memory) char *text = string_format("#%0*d=\na = %0*d\nb = 2\n", 5000, 0, 100000, 1);
	SCOPED(memory) char *wanted = string_format("/a=%0*d|/b=2|", 100000, 1);
	assert_ok(check(text, wanted));
}

TEST(errors_name_the_first_bad_line)
{
	assert_fails(check("a=1\r\n\r\nBad_Key=2\nnonsense\n", NULL), "a.ini:3: refused");
	assert_fails(check("a=1\nnonsense\nbad key=2\n", NULL), "a.ini:2: expected 'key = value'");
	assert_fails(check("[open\n", NULL), "a.ini:1: expected");
	assert_fails(check("= 1\n", NULL), "a.ini:1: expected");
	assert_fails(check("\na = \"x\n", NULL), "a.ini:2: the quote is not closed");
	SCOPED(memory) char *heading = string_format("[%0*d]\n", INI_MAX_SECTION_BYTES + 1, 0);
	assert_fails(check(heading, NULL), "a.ini:1: a section's name may have at most");
	assert_fails(check_bytes("a=1\0", 4, NULL), "a.ini is not a text file");
}

TEST(random_text_is_read_or_refused_by_line)
{
	static const char letters[] = "ab=:[] \t;#\"'\n\r\xc2\xa0";
	uint64_t seed = 1;
	for (int round = 0; round < 20000; round++) {
		char text[16] = { 0 };
		for (size_t i = 0; i + 1 < sizeof text; i++)
			text[i] = letters[random_below(&seed, sizeof letters - 1)];
		SCOPED(error) struct error *err = check(text, NULL);
		if (err)
			assert_contains(error_text(err), "a.ini:");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_way_of_saving_reads_alike),
		cmocka_unit_test(values_keep_their_own_marks),
		cmocka_unit_test(long_lines_stay_whole),
		cmocka_unit_test(errors_name_the_first_bad_line),
		cmocka_unit_test(random_text_is_read_or_refused_by_line),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
