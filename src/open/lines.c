/// Reads other profilers' text files a line at a time.
#include "open/lines.h"

#include "base/units.h"

#include <string.h>

/// A small compressed file can hold a line of any length.
#define MAX_LINE_BYTES (64 * MIB)
#define UTF8_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

static void drop_colour_codes(char *line)
{
	char *to = strchrnul(line, '\033');
	for (const char *at = to; *at;) {
		size_t length = strncmp(at, "\033[", 2) == 0 ? 2 + strspn(at + 2, "0123456789;") : 0;
		if (length && (at[length] == 'm' || at[length] == 'K'))
			at += length + 1;
		else
			*to++ = *at++;
	}
	*to = '\0';
}

/// A web page may have replaced every space. Among plain spaces, another kind is part of a name.
static void restore_spaces(char *line)
{
	char *to = strstr(line, NO_BREAK_SPACE);
	if (!to || strchr(line, ' '))
		return;
	for (const char *at = to; *at; at++) {
		bool is_space = strncmp(at, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)) == 0;
		*to++ = is_space ? ' ' : *at;
		at += is_space;
	}
	*to = '\0';
}

char *line_read(FILE *file, struct buffer *room)
{
	int byte, all_bits = 0;
	bool has_escape = false;
	for (room->count = 0; (byte = getc_unlocked(file)) != EOF && byte != '\n' && byte != '\r';) {
		if (room->count <= MAX_LINE_BYTES)
			array_add(room, (uint8_t)byte);
		all_bits |= byte;
		has_escape |= byte == '\033';
	}
	if (byte == EOF && !room->count)
		return NULL;
	if (byte == '\r' && (byte = getc_unlocked(file)) != '\n')
		ungetc(byte, file);
	array_add(room, 0);

	char *line = (char *)room->items;
	line += strncmp(line, UTF8_MARK, strlen(UTF8_MARK)) == 0 ? strlen(UTF8_MARK) : 0;
	if (has_escape)
		drop_colour_codes(line);
	if (all_bits & 0x80)
		restore_spaces(line);
	for (char *end = strchr(line, '\0'); end > line && (end[-1] == ' ' || end[-1] == '\t');)
		*--end = '\0';
	return line;
}

struct error *line_check_length(const struct buffer *room)
{
	return room->count > MAX_LINE_BYTES + 1
		       ? error_new("a line may have at most %s", format_size(MAX_LINE_BYTES).text)
		       : NULL;
}
