/// Prints messages, colour and progress for a person at a terminal.
#include "base/terminal.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/scope.h"

#include <string.h>
#include <sys/ioctl.h>

#define WIPE_TO_END "\033[K"

static bool takes_escapes(FILE *stream)
{
	const char *kind = getenv("TERM");
	return isatty(fileno(stream)) && kind && *kind && strcmp(kind, "dumb") != 0;
}

/// Whether `stream` is a terminal that knows colour, and NO_COLOR is unset or empty.
static bool terminal_has_colour(FILE *stream)
{
	const char *refusal = getenv("NO_COLOR");
	return !(refusal && *refusal) && takes_escapes(stream);
}

const char *terminal_style(FILE *stream, enum style style)
{
	static const char *const escapes[] = {
		[STYLE_PLAIN] = "\033[0m", [STYLE_BOLD] = "\033[1m",   [STYLE_DIM] = "\033[2m",
		[STYLE_RED] = "\033[31m",  [STYLE_GREEN] = "\033[32m", [STYLE_YELLOW] = "\033[33m",
		[STYLE_CYAN] = "\033[36m",
	};
	return terminal_has_colour(stream) ? escapes[style] : "";
}

size_t terminal_columns(FILE *stream, size_t otherwise)
{
	struct winsize size;
	return ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : otherwise;
}

size_t printable_length(const char *text)
{
	// The least code point of each length. Two bytes start after the C1 controls.
	static const uint32_t least[] = { [2] = 0xa0, [3] = 0x800, [4] = 0x10000 };
	const unsigned char *bytes = (const unsigned char *)text;
	if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
		return bytes[0] >= ' ' && bytes[0] < 0x7f;

	size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
	uint32_t point = bytes[0] & (0x7fu >> length);
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		point = point << 6 | (bytes[i] & 0x3f);
	}
	bool surrogate = point >= 0xd800 && point <= 0xdfff;
	bool is_refused_by_xml = point == 0xfffe || point == 0xffff;
	return point < least[length] || point > 0x10ffff || surrogate || is_refused_by_xml ? 0 : length;
}

void make_printable(char *text)
{
	while (*text) {
		size_t length = printable_length(text);
		if (!length)
			*text = '?';
		text += length ? length : 1;
	}
}

void terminal_say_as(const char *speaker, const char *format, va_list arguments)
{
	SCOPED(memory) char *text = string_vformat(format, arguments);
	make_printable(text);
	fprintf(stderr, "%s: %s\n", speaker, text);
}

void terminal_say(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	terminal_say_as("heaptally", format, arguments);
	va_end(arguments);
}

struct progress progress_start(void)
{
	return (struct progress){ .next_ns = clock_now_ns() + NS_PER_S, .enabled = takes_escapes(stderr) };
}

void progress_show(struct progress *progress, const char *format, ...)
{
	if (!progress->enabled || clock_now_ns() < progress->next_ns)
		return;
	progress->next_ns = clock_now_ns() + 100 * NS_PER_MS;
	if (tcgetpgrp(STDERR_FILENO) != getpgrp())
		return;

	char line[256];
	va_list arguments;
	va_start(arguments, format);
	// A line that wraps could not be rewritten.
	size_t columns = terminal_columns(stderr, 80);
	vsnprintf(line, LESSER(sizeof line, columns), format, arguments);
	va_end(arguments);
	make_printable(line);
	fprintf(stderr, "\r%s" WIPE_TO_END, line);
	progress->shown = true;
}

void progress_clear(struct progress *progress)
{
	if (progress->shown)
		fputs("\r" WIPE_TO_END, stderr);
	progress->shown = false;
}
