/// Estimates the length of a stop from the size of the memory and the share of pointers in a sample of it.
#include "inspect/stop_estimate.h"

#include "base/clock.h"
#include "base/macros.h"
#include "base/units.h"
#include "measure/loaded_files.h"

// What the steps have been seen to take in a virtual machine.
#define BASE_NS (10 * NS_PER_MS)
#define WALK_NS_PER_MIB (350 * NS_PER_US)
#define COPY_NS_PER_MIB (400 * NS_PER_US)
#define NS_PER_POINTER 30

enum {
	SAMPLE_COUNT = 256,
	PAGE_BYTES = 4096,
};

struct sampling {
	struct memory_source *source;
	const struct proc_areas *areas;
	uint64_t stride_bytes,
		skipped_bytes; ///< Of written memory: between two samples, and before the next.
	uint64_t pointer_count;
};

uint64_t stop_estimate_walk_ns(uint64_t memory_bytes)
{
	return BASE_NS + memory_bytes / MIB * WALK_NS_PER_MIB;
}

static bool sample_pages(void *context, uint64_t start, uint64_t end)
{
	struct sampling *sampling = context;
	uint64_t words[PAGE_BYTES / sizeof(uint64_t)], at = start + sampling->skipped_bytes;
	for (; at < end; at += sampling->stride_bytes)
		if (memory_source_peek(sampling->source, at, words, sizeof words))
			for (size_t i = 0; i < LENGTH(words); i++)
				sampling->pointer_count +=
					words[i] && loaded_area_at(sampling->areas, words[i]);
	sampling->skipped_bytes = at - end;
	return true;
}

uint64_t stop_estimate_pointers_ns(struct memory_source *source, const struct proc_areas *areas,
				   uint64_t memory_bytes)
{
	const uint64_t stride_pages = memory_bytes / PAGE_BYTES / SAMPLE_COUNT + 1;
	struct sampling sampling = { source, areas, stride_pages * PAGE_BYTES };
	ARRAY_EACH(area, areas)
		if (area->readable && area->writable && !area->shared && !area->inode)
			source->each_written(source, area, sample_pages, &sampling);
	return memory_bytes / MIB * COPY_NS_PER_MIB + sampling.pointer_count * stride_pages * NS_PER_POINTER;
}
