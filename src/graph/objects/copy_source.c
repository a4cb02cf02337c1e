/// Rebuilds pages from the pointers in a sparse copy.
#include "graph/objects/copy_source.h"

#include <string.h>

enum {
	PAGE_BYTES = 4096,
	RUN_BYTES = 16 * PAGE_BYTES,
};

static ssize_t read_pointers(struct memory_source *source, uint64_t address, void *out, size_t size)
{
	const struct sparse_copy *copy = ((struct copy_source *)source)->copy;
	const uint64_t end = address + size;
	memset(out, 0, size);
	for (uint64_t at = address, word; (at = sparse_copy_next_pointer(copy, at, end)) < end;
	     at += sizeof word)
		if (sparse_copy_word(copy, at, &word))
			memcpy((char *)out + (at - address), &word, sizeof word);
	return (ssize_t)size;
}

static void each_written(struct memory_source *source, const struct proc_area *area,
			 written_pages_visitor *visit, void *context)
{
	const struct sparse_copy *copy = ((struct copy_source *)source)->copy;
	for (uint64_t at = area->start, end; (at = sparse_copy_next_pointer(copy, at, area->end)) < area->end;
	     at = end) {
		at &= -(uint64_t)PAGE_BYTES;
		end = LESSER(at + RUN_BYTES, area->end);
		if (!visit(context, at, end))
			return;
	}
}

struct copy_source copy_source_new(const struct sparse_copy *copy)
{
	return (struct copy_source){ { read_pointers, each_written }, copy };
}
