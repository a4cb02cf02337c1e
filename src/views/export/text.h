/// Escapes names from a profiled program for the syntax of each export format, and formats the texts that
/// exports share.
#pragma once

#include "query/query.h"

/// What a format cannot take as it is: pairs of one character and its replacement, ended by NULL.
typedef const char *const escapes[];

/// Control characters and bytes that are not UTF-8 become `\xNN`, before any replacing. `special` may be
/// NULL.
void escape_into(struct buffer *out, const char *text, escapes special);
void escape_put(FILE *out, const char *text, escapes special);

/// A frame as Valgrind's tools write it: "0x0: name (file:line)". The caller frees it.
char *valgrind_frame(const struct label *label);

/// "1.2 MiB" or "1,234", and for an estimate "~1.2 MiB ±90 KiB". The caller frees it.
char *reading_text(struct reading reading);
/// "peak of memory: COMMAND", with the window and a word on estimates. The caller frees it.
char *export_title(const struct query *query);
