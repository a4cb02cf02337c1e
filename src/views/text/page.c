/// Prints text for a terminal: styles, wrapping, escaping, and shortening names to fit its width.
#include "views/text/page.h"

#include "base/memory.h"

#include <locale.h>
#include <math.h>
#include <pthread.h>
#include <string.h>
#include <wchar.h>

enum {
	WIDTH_WITHOUT_TERMINAL = 110,
	LEAST_WIDTH = 40,
	MOST_WIDTH = 100000,
	ESCAPE_COLUMNS = 4, ///< \xNN
};

static bool locale_is_utf8(void)
{
	static const char *const variables[] = { "LC_ALL", "LC_CTYPE", "LANG" };
	for (size_t i = 0; i < LENGTH(variables); i++) {
		const char *value = getenv(variables[i]);
		if (value && *value)
			return strcasestr(value, "utf-8") || strcasestr(value, "utf8");
	}
	return false;
}

struct page page_open(FILE *out, size_t width)
{
	width = width ? LESSER(width, MOST_WIDTH) : terminal_columns(out, WIDTH_WITHOUT_TERMINAL);
	return (struct page){ .out = out, .width = GREATER(width, LEAST_WIDTH), .unicode = locale_is_utf8() };
}

static locale_t utf8_locale;

static void load_utf8_locale(void)
{
	utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

/// Negative for a character that could reorder or break the line.
static int character_columns(const char *text, size_t length)
{
	uint32_t point = (unsigned char)text[0] & (0x7fu >> length);
	for (size_t i = 1; i < length; i++)
		point = point << 6 | (text[i] & 0x3f);
	if ((point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069))
		return -1;

	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, load_utf8_locale);
	if (!utf8_locale)
		return 1;
	locale_t before = uselocale(utf8_locale);
	int columns = wcwidth((wchar_t)point);
	uselocale(before);
	return columns;
}

struct glyph {
	size_t length, columns;
	bool escaped;
};

static struct glyph next_glyph(const struct page *page, const char *text)
{
	size_t length = printable_length(text);
	int columns = length == 1 ? 1 : length && page->unicode ? character_columns(text, length) : -1;
	if (columns < 0)
		return (struct glyph){ 1, ESCAPE_COLUMNS, true };
	return (struct glyph){ length, (size_t)columns };
}

void page_print(struct page *page, enum style style, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	SCOPED(memory) char *text = string_vformat(format, arguments);
	va_end(arguments);

	if (style != STYLE_PLAIN)
		fputs(terminal_style(page->out, style), page->out);
	// One write for each run of text, since stderr has no buffer.
	const char *run = text, *at = text;
	while (*at) {
		struct glyph glyph = next_glyph(page, at);
		if (glyph.escaped) {
			fprintf(page->out, "%.*s\\x%02x", (int)(at - run), run, (unsigned char)*at);
			run = at + 1;
		}
		at += glyph.length;
	}
	fputs(run, page->out);
	if (style != STYLE_PLAIN)
		fputs(terminal_style(page->out, STYLE_PLAIN), page->out);
	page->started = true;
}

void page_pad(struct page *page, size_t columns)
{
	fprintf(page->out, "%*s", (int)columns, "");
}

void page_end_line(struct page *page)
{
	fputc('\n', page->out);
}

void page_gap(struct page *page)
{
	if (page->started)
		page_end_line(page);
}

void page_paragraph(struct page *page, const char *lead, const char *text)
{
	const size_t indent = 4;
	page_print(page, STYLE_YELLOW, "%s", lead);
	size_t column = page_measure(page, lead);
	for (const char *at = text; *at; at += strspn(at, " ")) {
		SCOPED(memory) char *word = string_copy_n(at, strcspn(at, " "));
		size_t gap = at > text, columns = page_measure(page, word);
		if (gap && column + gap + columns > page->width) {
			page_end_line(page);
			column = 0;
			gap = indent;
		}
		page_print(page, STYLE_PLAIN, "%*s%s", (int)gap, "", word);
		column += gap + columns;
		at += strlen(word);
	}
	page_end_line(page);
}

size_t page_measure(const struct page *page, const char *text)
{
	size_t columns = 0;
	for (struct glyph glyph; *text; text += glyph.length) {
		glyph = next_glyph(page, text);
		columns += glyph.columns;
	}
	return columns;
}

char *page_cut(const struct page *page, const char *text, size_t columns)
{
	if (page_measure(page, text) <= columns)
		return string_copy(text);
	const char *dots = page_symbol(page, "…", "..");
	size_t used = page_measure(page, dots), length = 0;
	if (used > columns)
		return string_copy("");
	for (struct glyph glyph; glyph = next_glyph(page, text + length), used + glyph.columns <= columns;) {
		used += glyph.columns;
		length += glyph.length;
	}
	return string_format("%.*s%s", (int)length, text, dots);
}

struct phrase page_reading(const struct page *page, struct reading reading)
{
	struct figure (*format)(uint64_t) = reading.is_bytes ? format_size : format_count;
	const char *sign = page_symbol(page, "±", "+-");
	struct phrase phrase;
	if (!reading.estimated)
		snprintf(phrase.text, sizeof phrase.text, "%s", format(reading.number).text);
	else if (reading.error < reading.number)
		snprintf(phrase.text, sizeof phrase.text, "~%s %s%.0f%%", format(reading.number).text, sign,
			 ceil(100 * share_of(reading.error, reading.number)));
	else if (reading.error)
		snprintf(phrase.text, sizeof phrase.text, "~%s %s%s", format(reading.number).text, sign,
			 format(reading.error).text);
	else
		snprintf(phrase.text, sizeof phrase.text, "~%s", format(reading.number).text);
	return phrase;
}

struct phrase format_share(uint64_t part, uint64_t whole)
{
	double percent = 100 * share_of(part, whole);
	struct phrase phrase = { "<0.1%" };
	if (!part || percent >= 0.05)
		snprintf(phrase.text, sizeof phrase.text, "%.*f%%", part && percent < 0.95, percent);
	return phrase;
}

struct phrase format_counted(uint64_t count, const char *one, const char *many)
{
	struct phrase phrase;
	snprintf(phrase.text, sizeof phrase.text, "%s %s", format_count(count).text, count == 1 ? one : many);
	return phrase;
}
