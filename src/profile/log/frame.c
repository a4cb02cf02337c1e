/// Packs and unpacks the chunks of an event log.
#include "profile/log/frame.h"

#include <assert.h>
#include <string.h>
#include <zstd.h>

enum {
	COMPRESSION_LEVEL = 3
};

void log_frame_pack(const char *name, const struct buffer *plain, struct buffer *out)
{
	struct chunk_header header = { .plain_bytes = (uint32_t)plain->count };
	memcpy(header.name, name, strnlen(name, sizeof header.name));
	size_t room = ZSTD_compressBound(plain->count);
	array_reserve(out, out->count + sizeof header + room);
	uint8_t *packed = out->items + out->count + sizeof header;
	size_t packed_bytes = ZSTD_compress(packed, room, plain->items, plain->count, COMPRESSION_LEVEL);
	assert(!ZSTD_isError(packed_bytes));
	header.packed_bytes = (uint32_t)packed_bytes;
	header.checksum = chunk_checksum(&header, packed);
	memcpy(packed - sizeof header, &header, sizeof header);
	out->count += sizeof header + packed_bytes;
}

bool log_frame_unpack(const struct chunk_header *header, const void *packed, struct buffer *plain)
{
	if (header->plain_bytes > CHUNK_MAX_BYTES || chunk_checksum(header, packed) != header->checksum)
		return false;
	array_reserve(plain, (size_t)header->plain_bytes + 1);
	plain->count = header->plain_bytes;
	return ZSTD_decompress(plain->items, plain->count, packed, header->packed_bytes) == plain->count;
}
