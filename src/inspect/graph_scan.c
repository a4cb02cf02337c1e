/// Describes a process without an agent to the scan of src/graph, and stores what that finds.
#include "inspect/graph_scan.h"

#include "base/units.h"
#include "graph/holders/store.h"
#include "graph/leaks/store.h"
#include "measure/loaded_files.h"

#include <string.h>

enum {
	HOLDER_BUDGET = 1 << 16,
	// glibc's `struct pthread`, the descriptor of a thread, differs a little between versions.
	X86_DESCRIPTOR_BYTES = 2304,
	ARM_DESCRIPTOR_BYTES = 1856,
	DESCRIPTOR_ALIGNMENT_BYTES = 64,
	SPARE_LOCALS_BYTES = 2048, ///< What glibc keeps for libraries that are opened later.
	PAGE_BYTES = 4096, ///< Or a multiple.
};

static void describe_code(struct inspection *inspection)
{
	struct scan *scan = &inspection->scan;
	profile_free(scan->code);
	scan->code = profile_copy(inspection->accounts->profile);
	scan->stopped.placements.count = 0;
	ARRAY_EACH(module, &inspection->modules)
		array_add(&scan->stopped.placements, module->placement);
}

void graph_scan_prepare(struct inspection *inspection)
{
	describe_code(inspection);
	scan_prepare(&inspection->scan, inspection->cache);
}

/// A thread's variables lie below its descriptor on x86-64, and above it on aarch64.
static void add_thread(struct inspection *inspection, const struct inspected_thread *found,
		       uint64_t locals_bytes)
{
	const struct thread_registers *registers = &found->registers;
	const uint64_t pointer = registers->thread_pointer;
	struct scan_thread *thread = array_extend(&inspection->scan.stopped.threads, 1);
	thread->tid = found->tid;
	thread->is_stopped = true;
	thread->pc = registers->pc;
	thread->stack_pointer = registers->stack_bottom;
	memcpy(thread->name, found->name, sizeof thread->name);
	memcpy(thread->registers, registers->words, sizeof thread->registers);
	const struct proc_area *area = loaded_area_at(inspection->areas, pointer);
	if (!area)
		return;
	thread->handle = inspection->is_aarch64 ? pointer - ARM_DESCRIPTOR_BYTES : pointer;
	thread->descriptor_end = inspection->is_aarch64 ? pointer + 2 * sizeof pointer : 0;
	uint64_t below_bytes = inspection->is_aarch64 ? ARM_DESCRIPTOR_BYTES : locals_bytes;
	thread->locals_start = pointer - LESSER(below_bytes, pointer - area->start);
	thread->locals_end =
		LESSER(pointer + (inspection->is_aarch64 ? locals_bytes : X86_DESCRIPTOR_BYTES), area->end);
}

/// glibc keeps the stacks of threads that have ended. On x86-64, the descriptor at the top of one points to
/// itself twice.
static void find_thread_handles(struct inspection *inspection)
{
	uint64_t words[PAGE_BYTES / sizeof(uint64_t)];
	ARRAY_EACH(area, inspection->areas) {
		const uint64_t page = area->end - sizeof words;
		if (area == inspection->areas->items || area->inode || !area->writable || area[-1].writable ||
		    area[-1].inode || area[-1].end != area->start ||
		    !memory_source_peek(inspection->source, page, words, sizeof words))
			continue;
		for (size_t i = 0; i < LENGTH(words); i += DESCRIPTOR_ALIGNMENT_BYTES / sizeof *words)
			if (words[i] == page + i * sizeof *words && words[i + 2] == words[i])
				array_add(&inspection->scan.stopped.handles, words[i]);
	}
}

/// What the walk skipped may hold blocks, so its pointers count.
static void list_walked_ranges(const struct heap_walk *walk, struct address_ranges *out)
{
	size_t next = 0;
	ARRAY_EACH(segment, &walk->segments) {
		uint64_t at = segment->start;
		for (; next < walk->skipped.count && walk->skipped.items[next].start < segment->end; next++) {
			array_add(out, { at, walk->skipped.items[next].start });
			at = walk->skipped.items[next].end;
		}
		array_add(out, { at, segment->end });
	}
	ARRAY_EACH(pool, &walk->pools)
		array_add(out, *pool);
}

void graph_scan_read(struct inspection *inspection)
{
	struct scan *scan = &inspection->scan;
	struct stopped_process *stopped = &scan->stopped;
	describe_code(inspection);
	stopped->memory = inspection->source;
	ARRAY_EACH(area, inspection->areas)
		array_add(&stopped->areas, *area);
	stopped->gaps_unknown = true;
	list_walked_ranges(&inspection->walk, &stopped->heaps);
	uint64_t locals_bytes = SPARE_LOCALS_BYTES;
	ARRAY_EACH(module, &inspection->modules)
		locals_bytes += module->locals_bytes;
	ARRAY_EACH(thread, &inspection->threads)
		add_thread(inspection, thread, locals_bytes);
	stopped->threads_unknown |= !inspection->threads.count;
	find_thread_handles(inspection);
	// While pointers move, a block may be missed at both places.
	scan->wants_leaks = !stopped->threads_unknown;
	scan->leaks_follow_objects = true; // That also keeps the work out of the stop.
	scan->leaks.holder_budget = HOLDER_BUDGET;
	scan_read(scan, inspection->cache);
}

static void store_leaks(struct inspection *inspection, struct profile *profile)
{
	struct scan *scan = &inspection->scan;
	SCOPED(map) struct map rows = { 0 };
	leaks_store(profile, &rows, &scan->leaks,
		    (struct leak_scan_facts){
			    .at_end = true, .unread_places = scan->unread_places, .took_ns = scan->read_ns });
	leaks_sort_reaches(profile);
	profile->leak_check.wanted = true;
	bool has_lost = false;
	ARRAY_EACH(reach, &profile->reaches)
		has_lost |= reach->leak_class == LEAK_DEFINITE;
	if (has_lost && profile->run.inspected == INSPECTED_CORE)
		profile_note(profile, "leaks_unread", 0,
			     "Pointers that only the kernel had, as for epoll, are in no core. A block that "
			     "only those "
			     "lead to is wrongly called lost.");
}

void graph_scan_conclude(struct inspection *inspection, struct profile *profile)
{
	struct scan *scan = &inspection->scan;
	scan_conclude_holders(scan, inspection->cache);
	if (!scan->holders) {
		profile_note(profile, "holders_unscanned", 0, "Types, holders and lost blocks, because %s.",
			     scan->failure);
		return;
	}
	if (scan->wants_leaks)
		store_leaks(inspection, profile);
	struct heap_graph *graph = &scan->holders->heap_graphs.items[1];
	graph->process = inspection->process.row;
	graph->occasion = OCCASION_END;
	holders_store(profile, scan->holders);
	profile->leak_check.wanted_holders = true;
}
