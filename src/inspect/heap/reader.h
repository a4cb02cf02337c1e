/// Reads small pieces of another process's memory through one buffer. The buffer grows while the reads lie
/// close together, so that a walk over neighbouring chunks makes few system calls, and one that jumps copies
/// little.
#pragma once

#include "base/proc.h"
#include "graph/process/memory_source.h"

#include <string.h>

enum {
	READER_MAX_PIECE_BYTES = 64 << 10
};

/// Zeroed, but for the first two fields. Used by one thread at a time.
struct memory_reader {
	struct memory_source *source;
	const struct proc_areas *areas;

	// Private.
	uint8_t *buffer;
	uint64_t start, bytes; ///< What the buffer holds.
	uint64_t reach_bytes; ///< How much it was last asked to hold.
};

void drop_memory_reader(struct memory_reader *reader);
const void *reader_fill(struct memory_reader *reader, uint64_t address, size_t size);

/// The bytes at `address`, which last until the next call; NULL if they cannot be read.
static inline const void *reader_view(struct memory_reader *reader, uint64_t address, size_t size)
{
	uint64_t offset = address - reader->start;
	return offset < reader->bytes && size <= reader->bytes - offset ? reader->buffer + offset
									: reader_fill(reader, address, size);
}

static inline bool reader_copy(struct memory_reader *reader, uint64_t address, void *out, size_t size)
{
	const void *view = reader_view(reader, address, size);
	if (view)
		memcpy(out, view, size);
	return view;
}

/// 0 if it cannot be read.
static inline uint64_t reader_word(struct memory_reader *reader, uint64_t address)
{
	uint64_t word = 0;
	reader_copy(reader, address, &word, sizeof word);
	return word;
}
