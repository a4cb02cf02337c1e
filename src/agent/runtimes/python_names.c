/// Reads a function's name, file and line from its code object.
#include "agent/runtimes/python.h"

/// How far a line table has been read: up to this entry, the code reaches `offset` and is at `line`.
struct line_cursor {
	uint64_t code_key;
	uint32_t index;
	int32_t offset, line;
};

/// A long module is run from top to bottom, and must not cost the square of its length.
static struct line_cursor last_cursor;
static atomic_bool last_cursor_is_busy;

enum {
	LONG_TABLE_BYTES = 1024,
	STRING_IS_COMPACT = 1 << 3,
	STRING_IS_ASCII = 1 << 4,
};

bool python_is_code(const void *code)
{
	const struct python_offsets *at = &python.layout.at;
	return nolibc_readable((uintptr_t)code) && nolibc_readable((uintptr_t)code + at->line_table) &&
	       FIELD_AT(const void *, code, at->type) == python.code_type &&
	       nolibc_readable(FIELD_AT(uintptr_t, code, at->name)) &&
	       nolibc_readable(FIELD_AT(uintptr_t, code, at->file)) &&
	       nolibc_readable(FIELD_AT(uintptr_t, code, at->line_table));
}

/// Early releases of 3.11 free a frame's code, and run callbacks meanwhile, before they unlink the frame.
bool python_is_live_code(const void *code)
{
	return code && FIELD_AT(const void *, code, python.layout.at.type) == python.code_type &&
	       (python.is_free_threaded || FIELD_AT(intptr_t, code, 0));
}

void python_add_string(struct script_name *name, const void *string)
{
	const struct python_layout *layout = &python.layout;
	size_t length = FIELD_AT(size_t, string, layout->at.type + PYTHON_TYPE_TO_LENGTH);
	uint32_t state = FIELD_AT(uint32_t, string, layout->at.type + PYTHON_TYPE_TO_STRING_STATE);
	state >>= python.is_free_threaded && layout->minor >= 14 ? 8 : 2; // Skips the field `interned`.
	size_t width = state & 7;
	length = length < SCRIPT_FILE_MAX_BYTES ? length : SCRIPT_FILE_MAX_BYTES;

	const char *text = (const char *)string + layout->at.ascii_text;
	if (!(state & STRING_IS_COMPACT) || !(state & STRING_IS_ASCII))
		text += layout->wide_text_gap;
	if (!(state & STRING_IS_COMPACT))
		text = *(const char *const *)text;
	if ((width != 1 && width != 2 && width != 4) || !text)
		return;

	for (const char *at = text; at < text + length * width; at += width) {
		uint32_t character = width == 1   ? *(const uint8_t *)at
				     : width == 2 ? *(const uint16_t *)at
						  : *(const uint32_t *)at;
		// Python keeps each byte of a path that is not UTF-8 as a lone surrogate.
		if (character >= 0xdc80 && character <= 0xdcff)
			script_name_add(name, &(char){ (char)character }, 1);
		else
			script_name_add_character(name, character);
	}
}

/// One entry of a line table.
struct line_step {
	uint32_t bytes; ///< Its own size.
	int32_t code_bytes, line_change;
};

/// 3.9 and 3.10 have pairs of bytes.
static struct line_step read_pair(const uint8_t *at)
{
	bool has_no_line = python.layout.minor == 10 && at[1] == 0x80;
	return (struct line_step){ 2, at[0], has_no_line ? 0 : (int8_t)at[1] };
}

/// From 3.11, only the first byte of an entry has its top bit set.
static struct line_step read_location(const uint8_t *at, const uint8_t *end)
{
	struct line_step step = { 1, 2 * ((*at & 7) + 1), 0 };
	while (at + step.bytes < end && at[step.bytes] < 0x80)
		step.bytes++;
	int form = *at >> 3 & 15;
	if (form == 11 || form == 12) {
		step.line_change = form - 10;
	} else if (form == 13 || form == 14) {
		uint32_t value = 0;
		for (uint32_t i = 1; i < step.bytes && i <= 5; i++) {
			value |= (uint32_t)(at[i] & 63) << 6 * (i - 1);
			if (!(at[i] & 64))
				break;
		}
		step.line_change = value & 1 ? -(int32_t)(value >> 1) : (int32_t)(value >> 1);
	}
	return step;
}

static int32_t advance(struct line_cursor *cursor, const uint8_t *table, size_t bytes, intptr_t offset)
{
	bool has_pairs = python.layout.minor <= 10;
	while (cursor->index + has_pairs < bytes) {
		const uint8_t *at = table + cursor->index;
		struct line_step step = has_pairs ? read_pair(at) : read_location(at, table + bytes);
		// In 3.9 a change holds from the end of its stretch of code; later, from the start.
		if (cursor->offset + step.code_bytes > offset)
			return cursor->line + (python.layout.minor == 9 ? 0 : step.line_change);
		cursor->index += step.bytes;
		cursor->offset += step.code_bytes;
		cursor->line += step.line_change;
	}
	return cursor->line;
}

static int32_t find_line(const struct python_point *point)
{
	const struct python_offsets *at = &python.layout.at;
	struct line_cursor cursor = { point->code_key, 0, 0, FIELD_AT(int32_t, point->code, at->first_line) };
	const uint8_t *object = FIELD_AT(const uint8_t *, point->code, at->line_table);
	if (point->offset < 0)
		return cursor.line;
	const uint8_t *table = object + at->type + PYTHON_TYPE_TO_BYTES;
	size_t bytes = FIELD_AT(size_t, object, at->type + PYTHON_TYPE_TO_LENGTH);
	if (bytes < LONG_TABLE_BYTES || atomic_exchange(&last_cursor_is_busy, true))
		return advance(&cursor, table, bytes, point->offset);

	if (last_cursor.code_key != point->code_key || last_cursor.offset > point->offset)
		last_cursor = cursor;
	int32_t line = advance(&last_cursor, table, bytes, point->offset);
	last_cursor_is_busy = false;
	return line;
}

bool python_name_point(const void *point, struct script_name *name)
{
	const void *code = ((const struct python_point *)point)->code;
	if (!python_is_live_code(code))
		return false;
	const void *function = FIELD_AT(const void *, code, python.layout.at.name);
	const void *file = FIELD_AT(const void *, code, python.layout.at.file);
	// From 3.13, calling a class may push a frame that has `__init__` for both, and is in no traceback.
	if (function == file && python.layout.minor >= 13)
		return false;
	int32_t line = find_line(point);
	name->line = line > 0 ? (uint32_t)line : 0;
	python_add_string(name, function);
	script_name_start_file(name);
	python_add_string(name, file);
	return true;
}
