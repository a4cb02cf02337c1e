/// Reads the written pages of a stopped process, and divides their words between its blocks and its roots.
#include "graph/process/sweep.h"

#include "base/memory.h"
#include "base/text.h"

enum {
	PAGE_BYTES = 4096, ///< Or a multiple.
};

struct sweep {
	const struct stopped_process *stopped;
	const struct block_index *index;
	const struct sweep_visitor *visitors, *visitors_end;
	const struct proc_area *area;
	size_t next_block;
	uint64_t *words, start; ///< What was read last, and its address.
	bool has_gone;
};

#define VISITORS_EACH(visitor, sweep) \
	for (const struct sweep_visitor *visitor = (sweep)->visitors; visitor < (sweep)->visitors_end; \
	     visitor++)

static struct word_run run_between(const struct sweep *sweep, uint64_t start, uint64_t end)
{
	return (struct word_run){ start, sweep->words + (start - sweep->start) / 8, (end - start) / 8 };
}

static void show_roots(const struct sweep *sweep, uint64_t start, uint64_t end)
{
	const struct root_ranges *roots = &sweep->stopped->roots;
	for (size_t i = root_ranges_find(roots, start); i < roots->count && roots->items[i].start < end;
	     i++) {
		const struct root_range *range = &roots->items[i];
		if (range->kind != ROOT_NO_ROOT)
			VISITORS_EACH(visitor, sweep)
				visitor->root(visitor->context, range,
					      run_between(sweep, GREATER(start, range->start),
							  LESSER(end, range->end)));
	}
}

static bool has_roots(const struct sweep *sweep, uint64_t start, uint64_t end)
{
	const struct root_ranges *roots = &sweep->stopped->roots;
	for (size_t i = root_ranges_find(roots, start); i < roots->count && roots->items[i].start < end; i++)
		if (roots->items[i].kind != ROOT_NO_ROOT)
			return true;
	return false;
}

static void show_words(const struct sweep *sweep, uint64_t end, bool with_roots)
{
	const struct graph_block *blocks = sweep->index->blocks;
	uint64_t at = sweep->start;
	for (size_t i = sweep->next_block; i < sweep->index->count && blocks[i].start < end; i++) {
		uint64_t first = GREATER(((uint64_t)blocks[i].start + 7) & -8, sweep->start);
		uint64_t last = LESSER(graph_block_end(&blocks[i]), end);
		if (with_roots && first > at)
			show_roots(sweep, at, first);
		if (last > first)
			VISITORS_EACH(visitor, sweep)
				visitor->block(visitor->context, (uint32_t)i,
					       run_between(sweep, first, last));
		at = GREATER(GREATER(at, first), (last + 7) & -8);
	}
	if (with_roots && end > at)
		show_roots(sweep, at, end);
	VISITORS_EACH(visitor, sweep)
		if (visitor->chunk)
			visitor->chunk(visitor->context, run_between(sweep, sweep->start, end));
}

static bool read_pages(void *context, uint64_t start, uint64_t pages_end)
{
	struct sweep *sweep = context;
	struct memory_source *memory = sweep->stopped->memory;
	const struct block_index *index = sweep->index;
	for (uint64_t end; start < pages_end; start = end) {
		end = LESSER(pages_end, start + SWEEP_CHUNK_WORDS * sizeof *sweep->words);
		while (sweep->next_block < index->count &&
		       graph_block_end(&index->blocks[sweep->next_block]) <= start)
			sweep->next_block++;
		bool with_roots = has_roots(sweep, start, end);
		if (!with_roots &&
		    (sweep->next_block == index->count || index->blocks[sweep->next_block].start >= end))
			continue;
		ssize_t got = memory->read(memory, start, sweep->words, end - start);
		if (got == 0) {
			sweep->has_gone = true;
			return false;
		}
		// In a shared area, this is a page beyond the end of its file, which holds no pointer.
		if (got < 0 && (!sweep->area->shared || starts_with(sweep->area->name, "/secretmem")))
			memory->unread_places |= UNREAD_PAGES;
		// A file may end within a page.
		size_t bytes = ((size_t)GREATER(got, 1) + PAGE_BYTES - 1) & -(size_t)PAGE_BYTES;
		end = start + bytes;
		sweep->start = start;
		if (got > 0) {
			memset((char *)sweep->words + got, 0, bytes - (size_t)got);
			show_words(sweep, end, with_roots);
		}
	}
	return true;
}

/// The areas of io_uring and aio show that the kernel may hold requests.
static unsigned unread_place_of(const struct proc_area *area)
{
	if (strstr(area->name, "[io_uring]") || strstr(area->name, "[aio]"))
		return UNREAD_REQUESTS;
	return area->writable && starts_with(area->name, "/dev/") && !area_is_scanned(area) ? UNREAD_DEVICE
											    : 0;
}

bool sweep_process(const struct stopped_process *stopped, const struct block_index *index,
		   const struct sweep_visitor *visitors, size_t visitor_count)
{
	SCOPED(memory) uint64_t *words = NEW_ARRAY(uint64_t, SWEEP_CHUNK_WORDS);
	struct sweep sweep = { stopped, index, visitors, visitors + visitor_count, .words = words };
	ARRAY_EACH(area, &stopped->areas) {
		stopped->memory->unread_places |= unread_place_of(area);
		sweep.area = area;
		if (area_is_scanned(area) && !sweep.has_gone)
			stopped->memory->each_written(stopped->memory, area, read_pages, &sweep);
	}
	return !sweep.has_gone;
}
