#include "unit.h"

#include "base/memory.h"
#include "base/quote.h"
#include "base/suggest.h"
#include "base/terminal.h"

#include <fcntl.h>

static const char *nearest(const char *typed)
{
	static const char *const words[] = { "run", "report", "export", "symbolize" };
	struct suggestion suggestion = { .typed = typed };
	for (size_t i = 0; i < LENGTH(words); i++)
		suggestion_offer(&suggestion, words[i]);
	return suggestion.best ? suggestion.best : "nothing";
}

TEST(only_near_words_are_suggested)
{
	assert_string_equal(nearest("rnu"), "run");
	assert_string_equal(nearest("REPORT"), "report");
	assert_string_equal(nearest("exprot"), "export");
	assert_string_equal(nearest("sym"), "symbolize");
	assert_string_equal(nearest("ls"), "nothing");
	assert_string_equal(nearest(""), "nothing");
}

TEST(commands_are_quoted_no_more_than_needed)
{
	SCOPED(memory)
	char *line = shell_join((char *[]){ "sh", "-c", "a | b", "it's", "", "a\n\033", NULL });
	assert_string_equal(line, "sh -c 'a | b' \"it's\" '' $'a\\n\\033'");
}

TEST(a_shell_reads_quoted_words_back)
{
	static const char letters[] = "a1 '\"\\$`!*~#;\n\t\033\xc3\xa9\xff";
	uint64_t seed = 1;
	char words[300][8] = { 0 }, *argv[LENGTH(words) + 1] = { 0 };
	for (size_t i = 0; i < LENGTH(words); i++) {
		for (size_t j = 0; j < i % sizeof words[i]; j++)
			words[i][j] = letters[random_below(&seed, sizeof letters - 1)];
		argv[i] = words[i];
	}
	SCOPED(memory) char *line = shell_join(argv);
	setenv("WORDS", line, 1);
	FILE *shell = popen("bash -c \"printf '%s\\0' $WORDS\"", "r");
	SCOPED(memory) char *word = NULL;
	size_t capacity = 0;
	for (size_t i = 0; i < LENGTH(words); i++) {
		assert_true(getdelim(&word, &capacity, '\0', shell) > 0);
		assert_string_equal(word, words[i]);
	}
	assert_int_equal(pclose(shell), 0);
}

TEST(controls_and_broken_characters_are_replaced)
{
	char text[] = "é€😀 \033[2J \xc2\x9b \xc0\xaf \xed\xa0\x80 \xe2\x82";
	make_printable(text);
	assert_string_equal(text, "é€😀 ?[2J ?? ?? ??? ??");
}

TEST(colour_needs_a_terminal_and_consent)
{
	SCOPED(file) FILE *terminal = fdopen(posix_openpt(O_RDWR | O_NOCTTY), "w");
	SCOPED(file) FILE *file = tmpfile();
	assert_non_null(terminal);
	setenv("TERM", "xterm", 1);
	setenv("NO_COLOR", "", 1);
	assert_string_equal(terminal_style(terminal, STYLE_BOLD), "\033[1m");
	assert_string_equal(terminal_style(file, STYLE_BOLD), "");
	setenv("NO_COLOR", "1", 1);
	assert_string_equal(terminal_style(terminal, STYLE_BOLD), "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_near_words_are_suggested),
		cmocka_unit_test(commands_are_quoted_no_more_than_needed),
		cmocka_unit_test(a_shell_reads_quoted_words_back),
		cmocka_unit_test(controls_and_broken_characters_are_replaced),
		cmocka_unit_test(colour_needs_a_terminal_and_consent),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
