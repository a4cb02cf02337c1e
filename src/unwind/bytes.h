/// Reads DWARF's encodings within bounds. Past the end it gives zeros and sets `failed`.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct bytes {
	const uint8_t *at, *end;
	bool failed;
};

static inline bool bytes_left(const struct bytes *bytes)
{
	return !bytes->failed && bytes->at < bytes->end;
}

/// Takes the next `size` bytes as a range of their own.
static inline struct bytes bytes_take(struct bytes *bytes, uint64_t size)
{
	if (bytes->failed || size > (uint64_t)(bytes->end - bytes->at)) {
		bytes->failed = true;
		return (struct bytes){ bytes->at, bytes->at, true };
	}
	bytes->at += size;
	return (struct bytes){ bytes->at - size, bytes->at, false };
}

static inline uint64_t bytes_unsigned(struct bytes *bytes, unsigned size)
{
	struct bytes field = bytes_take(bytes, size);
	uint64_t value = 0;
	while (field.end > field.at)
		value = value << 8 | *--field.end;
	return value;
}

static inline int64_t bytes_signed(struct bytes *bytes, unsigned size)
{
	unsigned spare_bits = 64 - 8 * size;
	return (int64_t)(bytes_unsigned(bytes, size) << spare_bits) >> spare_bits;
}

static inline uint64_t bytes_leb(struct bytes *bytes, bool is_signed)
{
	uint64_t value = 0;
	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint64_t byte = bytes_unsigned(bytes, 1);
		value |= (byte & 0x7f) << shift;
		if (byte < 0x80)
			return is_signed && byte >= 0x40 && shift < 57 ? value | UINT64_MAX << (shift + 7)
								       : value;
	}
	bytes->failed = true;
	return 0;
}

static inline uint64_t bytes_uleb(struct bytes *bytes)
{
	return bytes_leb(bytes, false);
}

static inline uint64_t bytes_sleb(struct bytes *bytes)
{
	return bytes_leb(bytes, true);
}
