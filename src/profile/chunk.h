/// The framing of a profile file, which its reader and its writer share. See docs/format.md.
#pragma once

#include <stdint.h>

#define PROFILE_MAGIC "\x89TALLY\r\n"
#define STRINGS_CHUNK "strings"
#define END_CHUNK "end"

enum {
	PROFILE_VERSION = 1,
	CHUNK_MAX_ROWS = 1 << 16,
	CHUNK_MAX_BYTES = 64 << 20,
};

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "headers are stored as they lie in memory");

struct file_header {
#if __has_attribute(nonstring)
	__attribute__((nonstring))
#endif
	char magic[8];
	uint32_t version;
};

/// A zstd frame of `packed_bytes` follows.
struct chunk_header {
	char name[16]; ///< Padded with NULs.
	uint32_t packed_bytes, plain_bytes;
	uint64_t checksum; ///< XXH3 of the frame, seeded with XXH3 of the fields above.
};

uint64_t chunk_checksum(const struct chunk_header *header, const void *packed);
