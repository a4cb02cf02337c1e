/// Quotes words and command lines for a POSIX shell.
#include "base/quote.h"

#include "base/array.h"
#include "base/terminal.h"

#include <stdio.h>
#include <string.h>

static bool is_plain(const char *word)
{
	static const char plain[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=%@:,./";
	return *word && !word[strspn(word, plain)];
}

static bool is_printable(const char *word)
{
	for (size_t length; *word; word += length) {
		length = printable_length(word);
		if (!length)
			return false;
	}
	return true;
}

static void add_escaped(struct buffer *out, const char *word)
{
	buffer_add_text(out, "$'");
	while (*word) {
		size_t length = printable_length(word);
		char escape[8];
		snprintf(escape, sizeof escape, "\\%03o", (unsigned char)*word);
		if (*word == '\'' || *word == '\\')
			buffer_add_text(out, "\\");
		if (length)
			buffer_add(out, word, length);
		else
			buffer_add_text(out, *word == '\n' ? "\\n" : *word == '\t' ? "\\t" : escape);
		word += length ? length : 1;
	}
	buffer_add_text(out, "'");
}

static void add_quoted(struct buffer *out, const char *word)
{
	// "it's" reads better than 'it'\''s'.
	const char *mark = strchr(word, '\'') && !strpbrk(word, "\"$`\\!") ? "\"" : "'";
	buffer_add_text(out, mark);
	for (; *word; word++) {
		if (*word == *mark)
			buffer_add_text(out, "'\\''");
		else
			buffer_add(out, word, 1);
	}
	buffer_add_text(out, mark);
}

char *shell_join(char *const *argv)
{
	struct buffer out = { 0 };
	for (char *const *word = argv; *word; word++) {
		if (word != argv)
			buffer_add_text(&out, " ");
		if (is_plain(*word))
			buffer_add_text(&out, *word);
		else if (is_printable(*word))
			add_quoted(&out, *word);
		else
			add_escaped(&out, *word);
	}
	buffer_add(&out, "", 1);
	return (char *)out.items;
}

char *shell_quote(const char *word)
{
	return shell_join((char *const[]){ (char *)word, NULL });
}
