/// Parses INI files with inih. inih finds the headings and keys. Its line buffer is small and it knows no
/// quotes, so it is shown only the start of each line, and values are taken from the whole one.
#include "base/ini.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"

#include <ctype.h>
#include <iconv.h>
#include <ini.h>
#include <string.h>

#define NO_BREAK_SPACE "\xc2\xa0"
#define UTF8_MARK "\xef\xbb\xbf"

struct scan {
	char *rest;
	char *line;
	unsigned line_number, section_line;
	ini_visitor *visit;
	void *context;
	struct error *error;
};

static size_t blank_length(const char *at)
{
	return starts_with(at, NO_BREAK_SPACE) ? 2 : *at == ' ' || *at == '\t';
}

static char *skip_blanks(char *at)
{
	while (blank_length(at))
		at += blank_length(at);
	return at;
}

static char *trim(char *text)
{
	char *start = skip_blanks(text), *end = start;
	for (char *at = start; *at; at = skip_blanks(end))
		end = at + 1;
	*end = '\0';
	return start;
}

static bool is_comment_or_end(const char *at)
{
	return !*at || *at == ';' || *at == '#';
}

/// Cuts `text` down to the value. Quotes count only around the whole of it, and have no escapes.
static struct error *isolate_value(char *text, const char **value)
{
	static const struct {
		const char *open, *close;
	} quotes[] = { { "\"", "\"" }, { "'", "'" }, { "“", "”" }, { "‘", "’" } };

	char *start = skip_blanks(text);
	for (size_t i = 0; i < LENGTH(quotes); i++) {
		if (!starts_with(start, quotes[i].open))
			continue;
		char *inside = start + strlen(quotes[i].open), *close = strstr(inside, quotes[i].close);
		if (!close)
			return error_new("the quote is not closed");
		if (is_comment_or_end(skip_blanks(close + strlen(quotes[i].close)))) {
			*close = '\0';
			*value = inside;
			return NULL;
		}
	}
	char *end = text;
	while (*end && !(blank_length(end) && is_comment_or_end(end + blank_length(end))))
		end++;
	*end = '\0';
	*value = trim(text);
	return NULL;
}

static struct error *check_lengths(const char *line)
{
	if (*line == '[' && strchr(line, ']') && strcspn(line + 1, "]") > INI_MAX_SECTION_BYTES)
		return error_new("a section's name may have at most %d bytes", INI_MAX_SECTION_BYTES);
	if (!is_comment_or_end(line) && *line != '[' && strpbrk(line, "=:") &&
	    strcspn(line, "=:") > INI_MAX_KEY_BYTES)
		return error_new("a key may have at most %d bytes", INI_MAX_KEY_BYTES);
	return NULL;
}

static char *give_line(char *buffer, int capacity, void *argument)
{
	struct scan *scan = argument;
	if (!*scan->rest || scan->error)
		return NULL;
	char *end = scan->rest + strcspn(scan->rest, "\r\n");
	scan->line = skip_blanks(scan->rest);
	scan->line_number++;
	if (*scan->line == '[')
		scan->section_line = scan->line_number;
	scan->rest = end + (starts_with(end, "\r\n") ? 2 : *end != '\0');
	*end = '\0';
	scan->error = check_lengths(scan->line);
	snprintf(buffer, (size_t)capacity, "%.*s\n", capacity - 3, scan->line);
	return scan->error ? NULL : buffer;
}

static struct error *visit_entry(struct scan *scan, const char *section, const char *key)
{
	SCOPED(memory) char *section_copy = string_copy(section);
	SCOPED(memory) char *key_copy = string_copy(key);
	struct ini_entry entry = { trim(section_copy), trim(key_copy), .line = scan->line_number,
				   .section_line = scan->section_line };
	char *separator = strpbrk(scan->line, "=:");
	if (!separator || !*entry.key)
		return error_new("expected 'key = value'");
	TRY(isolate_value(separator + 1, &entry.value));
	return scan->visit(&entry, scan->context);
}

static int take_entry(void *argument, const char *section, const char *key, const char *value_start)
{
	(void)value_start;
	struct scan *scan = argument;
	scan->error = visit_entry(scan, section, key);
	return !scan->error;
}

char *ini_decode(const char *bytes, size_t size)
{
	if (size < 2 || (memcmp(bytes, "\xff\xfe", 2) != 0 && memcmp(bytes, "\xfe\xff", 2) != 0))
		return memchr(bytes, '\0', size) ? NULL : string_copy_n(bytes, size);

	iconv_t converter = iconv_open("UTF-8", "UTF-16");
	if ((intptr_t)converter == -1)
		return NULL;
	size_t room = 2 * size;
	SCOPED(memory) char *text = memory_new(room + 1, 1);
	char *in = (char *)bytes, *out = text;
	bool whole = iconv(converter, &in, &size, &out, &room) != (size_t)-1;
	iconv_close(converter);
	return whole && text + strlen(text) == out ? TAKE(text) : NULL;
}

struct error *ini_scan(const char *bytes, size_t size, const char *origin, ini_visitor *visit, void *context)
{
	SCOPED(memory) char *text = ini_decode(bytes, size);
	if (!text)
		return error_new("%s is not a text file", origin);
	struct scan scan = { .rest = text + (starts_with(text, UTF8_MARK) ? strlen(UTF8_MARK) : 0),
			     .visit = visit,
			     .context = context };
	int first_fault = ini_parse_stream(give_line, &scan, take_entry, &scan);
	if (scan.error && (!first_fault || (unsigned)first_fault == scan.line_number))
		return error_wrap(scan.error, "%s:%u", origin, scan.line_number);
	error_free(scan.error);
	return first_fault ? error_new("%s:%d: expected 'key = value' or '[section]'", origin, first_fault)
			   : NULL;
}

struct error *ini_load(const char *path, ini_visitor *visit, void *context)
{
	SCOPED(memory) char *bytes = NULL;
	size_t size = 0;
	TRY(file_read(path, INI_MAX_FILE_BYTES, &bytes, &size));
	return ini_scan(bytes, size, path, visit, context);
}

static int fold(char letter)
{
	return letter == '_' || letter == ' ' ? '-' : tolower((unsigned char)letter);
}

bool ini_name_is(const char *name, const char *wanted)
{
	for (; *name && fold(*name) == fold(*wanted); name++)
		wanted++;
	return !*name && !*wanted;
}
