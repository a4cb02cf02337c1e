/// Fills the buffer through which a heap is read.
#include "inspect/heap/reader.h"

#include "base/memory.h"
#include "measure/loaded_files.h"

enum {
	MIN_REACH_BYTES = 256,
	MAX_REACH_BYTES = 128 << 10, ///< It stays in the processor's cache.
	NEAR_BYTES = 2048,
};

void drop_memory_reader(struct memory_reader *reader)
{
	free(reader->buffer);
}

static bool load(struct memory_reader *reader, uint64_t start, uint64_t end)
{
	bool is_read = memory_source_peek(reader->source, start, reader->buffer, end - start);
	reader->start = start;
	reader->bytes = is_read ? end - start : 0;
	return is_read;
}

const void *reader_fill(struct memory_reader *reader, uint64_t address, size_t size)
{
	const struct proc_area *area = loaded_area_at(reader->areas, address);
	if (!area || size > READER_MAX_PIECE_BYTES || address + size < address)
		return NULL;
	if (!reader->buffer)
		reader->buffer = memory_new(MAX_REACH_BYTES + READER_MAX_PIECE_BYTES, 1);
	bool is_near = address + NEAR_BYTES - reader->start < reader->bytes + 2 * (uint64_t)NEAR_BYTES;
	reader->reach_bytes = is_near ? LESSER(2 * reader->reach_bytes, (uint64_t)MAX_REACH_BYTES) : 0;
	reader->reach_bytes = GREATER(reader->reach_bytes, (uint64_t)MIN_REACH_BYTES);

	// An aligned window serves a list that runs downwards as well as a walk upwards.
	uint64_t start = address & -reader->reach_bytes, end = LESSER(start + reader->reach_bytes, area->end);
	if (!load(reader, GREATER(start, area->start), GREATER(end, address + size)) &&
	    !load(reader, address, address + size))
		return NULL;
	return reader->buffer + (address - reader->start);
}
