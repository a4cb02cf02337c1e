/// Reads the fields of perf's records within bounds. Past the end it gives zeroes, and sets `has_failed`.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct cursor {
	const uint8_t *at;
	size_t left;
	bool has_failed;
};

/// Takes the next `count` items as a cursor of their own.
static inline struct cursor cursor_take(struct cursor *cursor, uint64_t count, size_t item_bytes)
{
	cursor->has_failed |= item_bytes && count > cursor->left / item_bytes;
	struct cursor part = { cursor->at, cursor->has_failed ? 0 : count * item_bytes, cursor->has_failed };
	cursor->at += part.left;
	cursor->left = cursor->has_failed ? 0 : cursor->left - part.left;
	return part;
}

/// A little-endian number of up to 8 bytes.
static inline uint64_t cursor_number(struct cursor *cursor, size_t bytes)
{
	uint64_t number = 0;
	struct cursor field = cursor_take(cursor, 1, bytes);
	if (!field.has_failed)
		memcpy(&number, field.at, bytes);
	return number;
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
	return cursor_number(cursor, sizeof(uint64_t));
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
	return (uint32_t)cursor_number(cursor, sizeof(uint32_t));
}

/// The text that starts here, without moving on. It is empty unless it ends within bounds.
static inline const char *cursor_text(struct cursor cursor)
{
	return cursor.left && memchr(cursor.at, 0, cursor.left) ? (const char *)cursor.at : "";
}
