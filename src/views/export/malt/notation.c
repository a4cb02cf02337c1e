#include "views/export/malt/notation.h"

#include "views/export/text.h"

#include <inttypes.h>

enum {
	MAX_INDENT = 32
};

static escapes special = { "\"\\\"", "\\\\\\", NULL };

static void put_quoted(const struct notation *to, const char *text)
{
	fputc('"', to->out);
	escape_put(to->out, text, special);
	fputc('"', to->out);
}

static void start_line(const struct notation *to)
{
	if (!to->indents)
		return;
	fputc('\n', to->out);
	for (unsigned i = 0; i < LESSER(to->depth, MAX_INDENT); i++)
		fputc('\t', to->out);
}

static void start_member(struct notation *to, const char *key)
{
	if (to->has_member)
		fputc(',', to->out);
	if (to->depth)
		start_line(to);
	to->has_member = true;
	if (!key)
		return;
	fputs(to->is_lua ? "[" : "", to->out);
	put_quoted(to, key);
	fputs(to->is_lua ? "]=" : ":", to->out);
}

static void begin(struct notation *to, const char *key, char bracket)
{
	start_member(to, key);
	fputc(to->is_lua ? '{' : bracket, to->out);
	to->depth++;
	to->has_member = false;
}

static void end(struct notation *to, char bracket)
{
	to->depth--;
	if (to->has_member)
		start_line(to);
	fputc(to->is_lua ? '}' : bracket, to->out);
	to->has_member = true;
}

void notation_object(struct notation *to, const char *key)
{
	begin(to, key, '{');
}

void notation_end_object(struct notation *to)
{
	end(to, '}');
}

void notation_list(struct notation *to, const char *key)
{
	begin(to, key, '[');
}

void notation_end_list(struct notation *to)
{
	end(to, ']');
}

void notation_text(struct notation *to, const char *key, const char *text)
{
	start_member(to, key);
	put_quoted(to, text);
}

void notation_count(struct notation *to, const char *key, uint64_t count)
{
	start_member(to, key);
	fprintf(to->out, "%" PRIu64, count);
}

void notation_flag(struct notation *to, const char *key, bool flag)
{
	start_member(to, key);
	fputs(flag ? "true" : "false", to->out);
}

void notation_counts(struct notation *to, const char *key, const uint64_t *counts, size_t length)
{
	notation_list(to, key);
	for (size_t i = 0; i < length; i++)
		notation_count(to, NULL, counts[i]);
	notation_end_list(to);
}

void notation_zeroes(struct notation *to, const char *const *keys)
{
	for (; *keys; keys++)
		notation_count(to, *keys, 0);
}
