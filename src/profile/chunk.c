/// Computes the checksum of a chunk in a profile file.
#include "profile/chunk.h"

#include <stddef.h>
#include <xxhash.h>

uint64_t chunk_checksum(const struct chunk_header *header, const void *packed)
{
	uint64_t seed = XXH3_64bits(header, offsetof(struct chunk_header, checksum));
	return XXH3_64bits_withSeed(packed, header->packed_bytes, seed);
}
