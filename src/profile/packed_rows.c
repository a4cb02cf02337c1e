/// Packs each row as a mask of its 32-bit words that are not 0, and those words as numbers of variable
/// length.
#include "profile/packed_rows.h"

#include "base/memory.h"
#include "base/varint.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum {
	MAX_ROW_WORDS = 64
};

struct packed_rows {
	size_t row_size;
	struct buffer bytes;
	/// Where the rows of each site start, and then the end. A table that fits in memory unpacked is far
	/// below 4 GiB.
	uint32_t *starts;
	struct any_array unpacked;
};

static void pack_row(struct buffer *bytes, const char *row, size_t row_size)
{
	uint32_t words[MAX_ROW_WORDS];
	memcpy(words, row, row_size);
	uint64_t mask = 0;
	for (size_t i = 1; i < row_size / sizeof *words; i++)
		mask |= (uint64_t)(words[i] != 0) << (i - 1);
	array_reserve(bytes, bytes->count + (size_t)MAX_ROW_WORDS * VARINT_MAX_BYTES);
	uint8_t *at = varint_put(bytes->items + bytes->count, mask);
	for (; mask; mask &= mask - 1)
		at = varint_put(at, words[1 + __builtin_ctzll(mask)]);
	bytes->count = (size_t)(at - bytes->items);
}

struct packed_rows *packed_rows_new(struct any_array rows, size_t row_size, size_t site_count)
{
	assert(row_size % sizeof(uint32_t) == 0 && row_size <= MAX_ROW_WORDS * sizeof(uint32_t));
	if (!rows.count)
		return NULL;
	struct packed_rows *packed = NEW(struct packed_rows);
	packed->row_size = row_size;
	packed->starts = NEW_ARRAY(uint32_t, site_count + 1);
	const char *row = rows.items, *end = row + rows.count * row_size;
	for (size_t site = 0; site < site_count; site++) {
		for (; row < end && *(const uint32_t *)row <= site; row += row_size)
			pack_row(&packed->bytes, row, row_size);
		packed->starts[site + 1] = (uint32_t)packed->bytes.count;
	}
	return packed;
}

void packed_rows_free(struct packed_rows *packed)
{
	if (!packed)
		return;
	array_free(&packed->bytes);
	any_array_free(&packed->unpacked);
	free(packed->starts);
	free(packed);
}

struct any_array packed_rows_of(struct packed_rows *packed, uint32_t site)
{
	const uint8_t *at = packed->bytes.items + packed->starts[site],
		      *end = packed->bytes.items + packed->starts[site + 1];
	packed->unpacked.count = 0;
	for (uint64_t mask, word; at < end && varint_get(&at, end, &mask);) {
		char *row = any_array_extend(&packed->unpacked, 1, packed->row_size);
		memcpy(row, &site, sizeof site);
		for (; mask && varint_get(&at, end, &word); mask &= mask - 1)
			memcpy(row + sizeof site * (1 + (size_t)__builtin_ctzll(mask)),
			       &(uint32_t){ (uint32_t)word }, sizeof site);
	}
	return packed->unpacked;
}
