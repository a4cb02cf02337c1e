/// Encodes and decodes variable-length integers (LEB128).
#pragma once

#include "base/array.h"

#include <stdbool.h>
#include <stdint.h>

enum {
	VARINT_MAX_BYTES = 10
};

/// Returns the end of what it wrote.
static inline uint8_t *varint_put(uint8_t *at, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*at++ = (uint8_t)(value | 0x80);
	*at++ = (uint8_t)value;
	return at;
}

static inline void buffer_add_varint(struct buffer *buffer, uint64_t value)
{
	if (buffer->count + VARINT_MAX_BYTES > buffer->capacity)
		array_reserve(buffer, buffer->count + VARINT_MAX_BYTES);
	buffer->count = (size_t)(varint_put(buffer->items + buffer->count, value) - buffer->items);
}

/// Advances `*at`. False if the number runs past `end` or 64 bits.
static inline bool varint_get(const uint8_t **at, const uint8_t *end, uint64_t *value)
{
	uint64_t sum = 0;
	for (unsigned shift = 0; *at < end && shift < 64; shift += 7) {
		uint8_t byte = *(*at)++;
		sum |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80) {
			*value = sum;
			return shift < 63 || byte <= 1;
		}
	}
	return false;
}

/// Maps differences near zero, of either sign, to small numbers.
static inline uint64_t zigzag_encode(uint64_t difference)
{
	return difference << 1 ^ -(difference >> 63);
}

static inline uint64_t zigzag_decode(uint64_t value)
{
	return value >> 1 ^ -(value & 1);
}
