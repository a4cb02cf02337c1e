/// Decides which memory outside the heap blocks is a root for a scan.
#include "graph/process/roots.h"

#include "base/macros.h"
#include "base/map.h"
#include "base/text.h"
#include "base/units.h"

#include <string.h>

#define ARENA_HEAP_BYTES (64 * MIB)

enum {
	PAGE_BYTES = 4096, ///< Or a multiple.
	DESCRIPTOR_WORDS = 224, ///< glibc's `struct pthread` has at least these.
};

void drop_stopped_process(struct stopped_process *stopped)
{
	drop_proc_areas(&stopped->areas);
	array_free(&stopped->placements);
	array_free(&stopped->threads);
	array_free(&stopped->handles);
	array_free(&stopped->pools);
	array_free(&stopped->mappings);
	array_free(&stopped->heaps);
	array_free(&stopped->kernel_roots);
	array_free(&stopped->roots);
}

bool is_libc(const char *path)
{
	return starts_with(basename(path), "libc.so") || starts_with(basename(path), "libc-2.");
}

bool area_is_shared_memory(const struct proc_area *area)
{
	return area->shared &&
	       (starts_with(area->name, "/dev/zero") || starts_with(area->name, "/dev/shm/") ||
		starts_with(area->name, "/memfd:") || starts_with(area->name, "/SYSV"));
}

bool area_is_scanned(const struct proc_area *area)
{
	const char *name = area->name;
	bool is_device = (starts_with(name, "/dev/") && !starts_with(name, "/dev/zero") &&
			  !starts_with(name, "/dev/shm/") && !starts_with(name, "/dev/hugepages/")) ||
			 starts_with(name, "/sys/") || starts_with(name, "anon_inode:") ||
			 starts_with(name, "[v");
	if (is_device || starts_with(name, "/memfd:heaptally"))
		return false;
	// The agent's private memory is write-only. Pages without any rights can still be read through /proc.
	if (!area->readable)
		return !area->writable && area->resident_bytes;
	return area->writable || !area->shared || area_is_shared_memory(area);
}

const struct proc_area *stopped_process_area(const struct stopped_process *stopped, uint64_t address)
{
	size_t low = 0, high = stopped->areas.count;
	while (low < high) {
		size_t middle = (low + high) / 2;
		if (stopped->areas.items[middle].end > address)
			high = middle;
		else
			low = middle + 1;
	}
	return low < stopped->areas.count ? &stopped->areas.items[low] : NULL;
}

size_t root_ranges_find(const struct root_ranges *roots, uint64_t address)
{
	size_t low = 0, high = roots->count;
	while (low < high) {
		size_t middle = (low + high) / 2;
		if (roots->items[middle].end > address)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

/// Returns the index of the first range that starts at or above `address`.
static size_t cut_at(struct root_ranges *roots, uint64_t address)
{
	size_t index = root_ranges_find(roots, address);
	if (index == roots->count || roots->items[index].start >= address)
		return index;
	array_extend(roots, 1);
	struct root_range *lower = &roots->items[index];
	memmove(lower + 1, lower, (roots->count - 1 - index) * sizeof *lower);
	lower[0].end = lower[1].start = address;
	return index + 1;
}

/// Changes what is there already.
static void paint(struct root_ranges *roots, struct root_range paint)
{
	if (paint.start >= paint.end)
		return;
	size_t first = cut_at(roots, paint.start), end = cut_at(roots, paint.end);
	for (size_t i = first; i < end; i++) {
		roots->items[i].kind = paint.kind;
		roots->items[i].index = paint.index;
	}
}

static bool peek(const struct stopped_process *stopped, uint64_t address, void *out, size_t size)
{
	return memory_source_peek(stopped->memory, address, out, size);
}

/// glibc's heaps for threads are aligned, and start with a `heap_info`. Reading a page that was never written
/// would map one, so only written ones are looked at.
static bool paint_arenas(void *context, uint64_t start, uint64_t end)
{
	struct stopped_process *stopped = context;
	struct root_ranges *roots = &stopped->roots;
	for (uint64_t at = (start + ARENA_HEAP_BYTES - 1) & -ARENA_HEAP_BYTES; at < end;
	     at += ARENA_HEAP_BYTES) {
		struct {
			uint64_t arena, previous, size, writable_size;
		} info;
		if (peek(stopped, at, &info, sizeof info) && info.arena >= ARENA_HEAP_BYTES &&
		    info.arena % ARENA_HEAP_BYTES - sizeof info < 64 &&
		    info.previous % ARENA_HEAP_BYTES == 0 && info.size && info.size <= info.writable_size &&
		    info.writable_size <= ARENA_HEAP_BYTES &&
		    (info.size | info.writable_size) % PAGE_BYTES == 0)
			paint(roots, (struct root_range){ at, at + info.writable_size, ROOT_NO_ROOT });
	}
	return true;
}

/// A thread's descriptor lies at the top of its stack, and holds the stack's start and size side by side.
static bool find_stack(const struct stopped_process *stopped, uint64_t handle, uint64_t *start, uint64_t *top)
{
	uint64_t words[DESCRIPTOR_WORDS];
	if (!peek(stopped, handle, words, sizeof words))
		return false;
	for (size_t i = 0; i + 1 < LENGTH(words); i++) {
		uint64_t end = words[i] + words[i + 1];
		if (words[i] && words[i] % PAGE_BYTES == 0 && words[i] < handle && end > handle &&
		    end - handle < MIB && words[i + 1] < 64 * GIB) {
			*start = words[i];
			*top = end;
			return true;
		}
	}
	return false;
}

static void paint_thread(const struct stopped_process *stopped, uint32_t index, struct root_ranges *roots)
{
	const struct scan_thread *thread = &stopped->threads.items[index];
	const struct proc_area *area = stopped_process_area(stopped, thread->stack_pointer);
	uint64_t start = 0, end = thread->handle;
	if (area && area->start <= thread->stack_pointer && strcmp(area->name, "[stack]") == 0) {
		start = area->start;
		end = area->end;
	} else if (!find_stack(stopped, thread->handle, &start, &(uint64_t){ 0 })) {
		end = 0;
	}
	paint(roots, (struct root_range){ start, end, ROOT_STACK, index });
	// On a coroutine's stack or a signal's, it is unknown how much of its own the thread uses.
	if (start <= thread->stack_pointer && thread->stack_pointer < end)
		paint(roots, (struct root_range){ start, thread->stack_pointer & -8, ROOT_NO_ROOT });
	paint(roots, (struct root_range){ thread->locals_start & -8, thread->locals_end & -8,
					  ROOT_THREAD_LOCALS, index });
}

/// A guard is either a mapping without rights, or a page within one that no read can reach.
static bool is_guard_page(const struct stopped_process *stopped, uint64_t address)
{
	const struct proc_area *area = stopped_process_area(stopped, address);
	return area && area->start <= address &&
	       (!area->readable || !peek(stopped, address, &(char){ 0 }, 1));
}

/// glibc keeps the stacks of threads that have ended, for the next ones. Such a stack has a guard page.
static void paint_ended_threads(const struct stopped_process *stopped, struct root_ranges *roots)
{
	SCOPED(map) struct map living = { 0 };
	ARRAY_EACH(thread, &stopped->threads)
		map_put(&living, thread->handle, true);
	ARRAY_EACH(handle, &stopped->handles) {
		uint64_t start = 0, top = 0;
		if (map_get(&living, *handle) || !find_stack(stopped, *handle, &start, &top) ||
		    !is_guard_page(stopped, start))
			continue;
		paint(roots, (struct root_range){ start, *handle & -8, ROOT_NO_ROOT });
		const struct scan_thread *alike = stopped->threads.items;
		if (stopped->threads.count && alike->descriptor_end)
			paint(roots,
			      (struct root_range){ (*handle + alike->descriptor_end - alike->handle) & -8,
						   top & -8, ROOT_NO_ROOT });
	}
}

static void paint_break(const struct stopped_process *stopped, struct address_range range,
			struct root_ranges *roots)
{
	const struct proc_area *area = stopped_process_area(stopped, range.start);
	if (area && area->start <= range.start && strcmp(area->name, "[heap]") == 0)
		paint(roots, (struct root_range){ range.start & -8, LESSER(range.end, area->end) & -8,
						  ROOT_MAPPING, (uint32_t)(area - stopped->areas.items) });
}

/// The header of a chunk overlaps the last word of the block before it, and malloc's bins point to headers.
bool root_is_bin_pointer(const struct stopped_process *stopped, uint64_t address, uint64_t word,
			 const struct graph_block *target)
{
	if (word == target->start || word % 16 || graph_block_end(target) - word > 8)
		return false;
	const struct proc_area *area = stopped_process_area(stopped, address);
	return area && is_libc(area->name);
}

void root_ranges_read(struct stopped_process *stopped)
{
	struct root_ranges *out = &stopped->roots;
	for (uint32_t i = 0; i < stopped->areas.count; i++) {
		const struct proc_area *area = &stopped->areas.items[i];
		bool is_heap = strcmp(area->name, "[heap]") == 0 && !stopped->gaps_unknown;
		if (area_is_scanned(area))
			array_add(out, { area->start, area->end, is_heap ? ROOT_NO_ROOT : ROOT_MAPPING, i });
	}
	ARRAY_EACH(area, &stopped->areas)
		if (area_is_scanned(area) && area->writable && !area->inode && !stopped->gaps_unknown &&
		    ((area->end - 1) & -ARENA_HEAP_BYTES) >= area->start)
			stopped->memory->each_written(stopped->memory, area, paint_arenas, stopped);
	ARRAY_EACH(heap, &stopped->heaps)
		paint(out, (struct root_range){ heap->start & -8, heap->end & -8, ROOT_NO_ROOT });
	ARRAY_EACH(range, &stopped->mappings)
		paint_break(stopped, *range, out);
	ARRAY_EACH(pool, &stopped->pools)
		paint(out, (struct root_range){ pool->start & -8, (pool->end + 7) & -8, ROOT_POOL });
	for (uint32_t i = 0; i < stopped->placements.count; i++) {
		const struct placement *placement = &stopped->placements.items[i];
		paint(out, (struct root_range){ placement->start & -8, (placement->end + 7) & -8,
						placement->is_agent ? ROOT_NO_ROOT : ROOT_GLOBALS, i });
	}
	if (!stopped->threads_unknown)
		paint_ended_threads(stopped, out);
	for (uint32_t i = 0; i < stopped->threads.count; i++)
		if (stopped->threads.items[i].is_stopped)
			paint_thread(stopped, i, out);
}
