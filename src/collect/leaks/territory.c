#include "collect/leaks/territory.h"

#include "base/macros.h"
#include "base/map.h"
#include "base/units.h"

#include <string.h>

#define ARENA_HEAP_BYTES (64 * MIB)

enum {
	PAGE_BYTES = 4096, ///< Or a multiple.
	DESCRIPTOR_WORDS = 224, ///< glibc's `struct pthread` has at least these.
};

void drop_landscape(struct landscape *landscape)
{
	drop_fd(&landscape->memory_fd);
	drop_proc_areas(&landscape->areas);
	array_free(&landscape->placements);
	array_free(&landscape->threads);
	array_free(&landscape->handles);
}

static bool starts_with(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}

bool area_is_scanned(const struct proc_area *area)
{
	const char *name = area->name;
	bool is_device = (starts_with(name, "/dev/") && !starts_with(name, "/dev/zero") &&
			  !starts_with(name, "/dev/shm/") && !starts_with(name, "/dev/hugepages/")) ||
			 starts_with(name, "/sys/") || starts_with(name, "anon_inode:") ||
			 starts_with(name, "[v");
	// The agent's private memory is write-only.
	return area->readable && (area->writable || !area->shared) && !is_device &&
	       !starts_with(name, "/memfd:heaptally");
}

const struct proc_area *landscape_area(const struct landscape *landscape, uint64_t address)
{
	size_t low = 0, high = landscape->areas.count;
	while (low < high) {
		size_t middle = (low + high) / 2;
		if (landscape->areas.items[middle].end > address)
			high = middle;
		else
			low = middle + 1;
	}
	return low < landscape->areas.count ? &landscape->areas.items[low] : NULL;
}

size_t territories_find(const struct territories *territories, uint64_t address)
{
	size_t low = 0, high = territories->count;
	while (low < high) {
		size_t middle = (low + high) / 2;
		if (territories->items[middle].end > address)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

/// Returns the index of the first territory that starts at or above `address`.
static size_t cut_at(struct territories *territories, uint64_t address)
{
	size_t index = territories_find(territories, address);
	if (index == territories->count || territories->items[index].start >= address)
		return index;
	array_extend(territories, 1);
	struct territory *lower = &territories->items[index];
	memmove(lower + 1, lower, (territories->count - 1 - index) * sizeof *lower);
	lower[0].end = lower[1].start = address;
	return index + 1;
}

/// Changes what is there already.
static void paint(struct territories *territories, struct territory paint)
{
	if (paint.start >= paint.end)
		return;
	size_t first = cut_at(territories, paint.start), end = cut_at(territories, paint.end);
	for (size_t i = first; i < end; i++) {
		territories->items[i].kind = paint.kind;
		territories->items[i].index = paint.index;
	}
}

static bool peek(const struct landscape *landscape, uint64_t address, void *out, size_t size)
{
	return pread(landscape->memory_fd, out, size, (off_t)address) == (ssize_t)size;
}

/// glibc's heaps for threads are aligned, and start with a `heap_info`.
static void paint_arenas(const struct landscape *landscape, const struct proc_area *area,
			 struct territories *territories)
{
	for (uint64_t at = (area->start + ARENA_HEAP_BYTES - 1) & -ARENA_HEAP_BYTES; at < area->end;
	     at += ARENA_HEAP_BYTES) {
		struct {
			uint64_t arena, previous, size, writable_size;
		} info;
		if (peek(landscape, at, &info, sizeof info) && info.arena >= ARENA_HEAP_BYTES &&
		    info.arena % ARENA_HEAP_BYTES - sizeof info < 64 &&
		    info.previous % ARENA_HEAP_BYTES == 0 && info.size && info.size <= info.writable_size &&
		    info.writable_size <= ARENA_HEAP_BYTES &&
		    (info.size | info.writable_size) % PAGE_BYTES == 0)
			paint(territories,
			      (struct territory){ at, at + info.writable_size, TERRITORY_NO_ROOT });
	}
}

/// A thread's descriptor lies at the top of its stack, and holds the stack's start and size side by side.
static bool find_stack(const struct landscape *landscape, uint64_t handle, uint64_t *start, uint64_t *top)
{
	uint64_t words[DESCRIPTOR_WORDS];
	if (!peek(landscape, handle, words, sizeof words))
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

static void paint_thread(const struct landscape *landscape, uint32_t index, struct territories *territories)
{
	const struct scan_thread *thread = &landscape->threads.items[index];
	const struct proc_area *area = landscape_area(landscape, thread->stack_pointer);
	uint64_t start = 0, end = thread->handle;
	if (area && area->start <= thread->stack_pointer && strcmp(area->name, "[stack]") == 0) {
		start = area->start;
		end = area->end;
	} else if (!find_stack(landscape, thread->handle, &start, &(uint64_t){ 0 })) {
		end = 0;
	}
	paint(territories, (struct territory){ start, end, TERRITORY_STACK, index });
	// On a coroutine's stack or a signal's, it is unknown how much of its own the thread uses.
	if (start <= thread->stack_pointer && thread->stack_pointer < end)
		paint(territories,
		      (struct territory){ start, thread->stack_pointer & -8, TERRITORY_NO_ROOT });
	paint(territories, (struct territory){ thread->locals_start & -8, thread->locals_end & -8,
					       TERRITORY_THREAD_LOCALS, index });
}

/// A guard is either a mapping without rights, or a page within one that no read can reach.
static bool is_guard_page(const struct landscape *landscape, uint64_t address)
{
	const struct proc_area *area = landscape_area(landscape, address);
	return area && area->start <= address &&
	       (!area->readable || !peek(landscape, address, &(char){ 0 }, 1));
}

/// glibc keeps the stacks of threads that have ended, for the next ones. Such a stack has a guard page.
static void paint_ended_threads(const struct landscape *landscape, struct territories *territories)
{
	SCOPED(map) struct map living = { 0 };
	ARRAY_EACH(thread, &landscape->threads)
		map_put(&living, thread->handle, true);
	ARRAY_EACH(handle, &landscape->handles) {
		uint64_t start = 0, top = 0;
		if (map_get(&living, *handle) || !find_stack(landscape, *handle, &start, &top) ||
		    !is_guard_page(landscape, start))
			continue;
		paint(territories, (struct territory){ start, *handle & -8, TERRITORY_NO_ROOT });
		const struct scan_thread *alike = landscape->threads.items;
		if (landscape->threads.count && alike->descriptor_end)
			paint(territories,
			      (struct territory){ (*handle + alike->descriptor_end - alike->handle) & -8,
						  top & -8, TERRITORY_NO_ROOT });
	}
}

void territories_draw(const struct landscape *landscape, struct territories *out)
{
	for (uint32_t i = 0; i < landscape->areas.count; i++) {
		const struct proc_area *area = &landscape->areas.items[i];
		bool is_heap = strcmp(area->name, "[heap]") == 0 && !landscape->gaps_unknown;
		if (area_is_scanned(area))
			array_add(out, { area->start, area->end,
					 is_heap ? TERRITORY_NO_ROOT : TERRITORY_MAPPING, i });
	}
	ARRAY_EACH(area, &landscape->areas)
		if (area_is_scanned(area) && area->writable && !area->inode && !landscape->gaps_unknown)
			paint_arenas(landscape, area, out);
	for (uint32_t i = 0; i < landscape->placements.count; i++) {
		const struct placement *placement = &landscape->placements.items[i];
		paint(out,
		      (struct territory){ placement->start & -8, (placement->end + 7) & -8,
					  placement->is_agent ? TERRITORY_NO_ROOT : TERRITORY_GLOBALS, i });
	}
	if (!landscape->threads_unknown)
		paint_ended_threads(landscape, out);
	for (uint32_t i = 0; i < landscape->threads.count; i++)
		if (landscape->threads.items[i].is_stopped)
			paint_thread(landscape, i, out);
}
