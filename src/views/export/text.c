/// Escapes names for the syntax of each export format.
#include "views/export/text.h"

#include "base/memory.h"
#include "base/terminal.h"
#include "query/caveats.h"

#include <string.h>

static void add_byte(struct buffer *out, char byte, escapes special)
{
	for (const char *const *pair = special; pair && *pair; pair++) {
		if (**pair == byte) {
			buffer_add(out, *pair + 1, strlen(*pair + 1));
			return;
		}
	}
	array_add(out, (uint8_t)byte);
}

void escape_into(struct buffer *out, const char *text, escapes special)
{
	while (*text) {
		size_t length = *text >= ' ' && *text < 0x7f ? 1 : printable_length(text);
		if (length > 1) {
			buffer_add(out, text, length);
		} else if (length) {
			add_byte(out, *text, special);
		} else {
			char code[8];
			snprintf(code, sizeof code, "\\x%02x", (unsigned char)*text);
			for (const char *at = code; *at; at++)
				add_byte(out, *at, special);
		}
		text += length ? length : 1;
	}
}

void escape_put(FILE *out, const char *text, escapes special)
{
	SCOPED(array) struct buffer escaped = { 0 };
	escape_into(&escaped, text, special);
	if (escaped.count)
		fwrite(escaped.items, 1, escaped.count, out);
}

char *valgrind_frame(const struct label *label)
{
	// A line stands for many addresses, in many processes, so none is given.
	if (*label->file && label->line)
		return string_format("0x0: %s (%s:%u)", label->name, basename(label->file), label->line);
	if (*label->module)
		return string_format("0x0: %s (in %s)", label->name, label->module);
	return string_format("0x0: %s", label->name);
}

char *reading_text(struct reading reading)
{
	struct figure (*format)(uint64_t) = reading.is_bytes ? format_size : format_count;
	if (!reading.estimated)
		return string_copy(format(reading.number).text);
	return string_format("~%s ±%s", format(reading.number).text, format(reading.error).text);
}

char *export_title(const struct query *query)
{
	const struct profile *profile = query->profile;
	SCOPED(memory) char *window = query_describe_window(query);
	return string_format("%s%s%s of %s%s%s: %s", profile->run.complete ? "" : "incomplete ",
			     query_has_uncertainty(query) ? "estimated " : "", query->metric->name,
			     profile_text(profile, profile->resources.items[query->resource].name),
			     *window ? " " : "", window, profile_text(profile, profile->run.command));
}
