/// Colour, progress and messages for a person. Colour and progress appear only on a terminal.
#pragma once

#include "base/macros.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum style {
	STYLE_PLAIN,
	STYLE_BOLD,
	STYLE_DIM,
	STYLE_RED,
	STYLE_GREEN,
	STYLE_YELLOW,
	STYLE_CYAN,
};

/// The escape sequence that starts a style, or "" for a pipe or under NO_COLOR. STYLE_PLAIN ends every style.
const char *terminal_style(FILE *stream, enum style style);
/// `otherwise` if `stream` is not a terminal.
size_t terminal_columns(FILE *stream, size_t otherwise);

/// The bytes of the UTF-8 character at `text`; 0 if it is a control character, U+FFFE, U+FFFF or not valid.
size_t printable_length(const char *text);
/// Replaces each byte that a terminal might act on, or could not show, with '?'.
void make_printable(char *text);

/// Prints "heaptally: <text>" as one printable line on stderr. For the command line only.
PRINTF(1) void terminal_say(const char *format, ...);
/// The same with another word before the colon.
void terminal_say_as(const char *speaker, const char *format, va_list arguments);

/// One line on stderr that is rewritten in place. It appears only once the work has taken a second,
/// and only for a foreground job on a terminal. Used by one thread at a time. A zeroed one is silent.
struct progress {
	uint64_t next_ns;
	bool enabled, shown;
};

struct progress progress_start(void);
/// Cheap enough to call for every item: it draws ten times a second at most.
PRINTF(2) void progress_show(struct progress *progress, const char *format, ...);
/// Wipes the line. It may be shown again afterwards.
void progress_clear(struct progress *progress);

static inline void drop_progress(struct progress *progress)
{
	progress_clear(progress);
}
