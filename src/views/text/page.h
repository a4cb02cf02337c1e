/// Prints text for a terminal: styles, wrapping, escaping, and shortening names to fit its width.
#pragma once

#include "base/terminal.h"
#include "query/query.h"

struct page {
	FILE *out;
	size_t width; ///< In columns.
	bool unicode; ///< Otherwise it gets ASCII only.
	bool started; ///< Something has been printed.
};

/// As wide as the terminal, unless `width` says otherwise. The locale's variables decide on Unicode.
struct page page_open(FILE *out, size_t width);

/// Prints text, escaped, in a style. Only page_end_line() ends a line.
PRINTF(3) void page_print(struct page *page, enum style style, const char *format, ...);
void page_pad(struct page *page, size_t columns);
void page_end_line(struct page *page);
/// Leaves an empty line, unless the page is still blank.
void page_gap(struct page *page);
/// Prints `lead`, then `text` in as many lines as it needs. Later lines are indented.
void page_paragraph(struct page *page, const char *lead, const char *text);

static inline const char *page_symbol(const struct page *page, const char *unicode, const char *ascii)
{
	return page->unicode ? unicode : ascii;
}

/// How many columns page_print() would use.
size_t page_measure(const struct page *page, const char *text);

// The caller frees what these return. It is not escaped, and page_print() needs at most `columns` for it.

/// Loses the end of the text.
char *page_cut(const struct page *page, const char *text, size_t columns);
/// Loses template arguments, then outer namespaces, then the end.
char *page_fit_name(const struct page *page, const char *name, size_t columns);
/// "name  file.c:12", or "name  libfoo.so" without a file.
char *page_fit_label(const struct page *page, const struct label *label, size_t columns);
/// A process's command line without the program's folder.
char *page_fit_command(const struct page *page, const char *command, size_t columns);
/// The same, followed by the process's id.
char *page_fit_process(const struct page *page, const char *command, int32_t pid, size_t columns);

struct phrase {
	char text[96];
};

/// "1.2 MiB" or "1,234"; an estimate is "~1.2 MiB ±5%".
struct phrase page_reading(const struct page *page, struct reading reading);
/// "42%", "0.3%" or "<0.1%".
struct phrase format_share(uint64_t part, uint64_t whole);
/// "1 call", "1,200 calls".
struct phrase format_counted(uint64_t count, const char *one, const char *many);
