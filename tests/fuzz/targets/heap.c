/// The memory of a process, in which the heaps are walked. The input is libc's data, the main heap, a
/// thread's heap and some other anonymous memory, each at a fixed address; seeds.py lays out the same.
#include "fuzz.h"

#include "inspect/heap/heap_walk.h"

#include <string.h>

static struct proc_area areas[] = {
	{ 0x10000, 0x11000, .inode = 1, .readable = true, .writable = true, .name = "/python/libc.so.6" },
	{ 0x20000, 0x22000, .readable = true, .writable = true, .name = "[heap]" },
	{ 0x4000000, 0x4002000, .readable = true, .writable = true, .name = "" },
	{ 0x9000000, 0x9003000, .readable = true, .writable = true, .name = "" },
};

struct input {
	struct memory_source source;
	const uint8_t *data;
	size_t size;
};

static ssize_t read_memory(struct memory_source *source, uint64_t address, void *out, size_t size)
{
	const struct input *input = (struct input *)source;
	size_t offset = 0;
	for (size_t i = 0; i < LENGTH(areas); offset += areas[i].end - areas[i].start, i++) {
		if (address < areas[i].start || address >= areas[i].end ||
		    offset + (address - areas[i].start) >= input->size)
			continue;
		offset += address - areas[i].start;
		size = LESSER(LESSER(size, areas[i].end - address), input->size - offset);
		memcpy(out, input->data + offset, size);
		return (ssize_t)size;
	}
	return -1;
}

static void visit_written(struct memory_source *source, const struct proc_area *area,
			  written_pages_visitor *visit, void *context)
{
	(void)source;
	visit(context, area->start, area->end);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input input = { { read_memory, visit_written }, data, size };
	SCOPED(heap_walk) struct heap_walk walk = { 0 };
	heap_walk_read(&(struct heap_walk_input){ &input.source, &(struct proc_areas){ areas, LENGTH(areas) },
						  &areas[3].start, 1, .is_cut_off = size % 2 },
		       &walk);
	uint64_t end = 0;
	ARRAY_EACH(block, &walk.blocks) {
		if (block->start < end || !block->size)
			abort();
		end = block->start + block->size;
	}
	return 0;
}
