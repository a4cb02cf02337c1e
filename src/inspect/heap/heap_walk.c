/// Passes once over a process's anonymous memory, in the order of addresses. It walks the segments that
/// glibc's arenas lead to, and searches the pages between them for what no list leads to.
#include "inspect/heap/heap_walk.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "inspect/heap/walker.h"

enum {
	MAX_FAULTS = 3
};

void drop_heap_walk(struct heap_walk *walk)
{
	array_free(&walk->blocks);
	array_free(&walk->segments);
	array_free(&walk->mapped_chunks);
	array_free(&walk->pools);
	array_free(&walk->skipped);
	ARRAY_EACH(fault, &walk->faults)
		free(fault->text);
	array_free(&walk->faults);
}

static void drop_walker(struct walker *walker)
{
	drop_memory_reader(&walker->reader);
	array_free(&walker->arenas);
	array_free(&walker->segments);
	map_free(&walker->thread_words);
	array_free(&walker->tcaches);
}

void walker_add_fault(struct walker *walker, uint64_t address, const char *format, ...)
{
	if (walker->walk->fault_count++ >= MAX_FAULTS)
		return;
	va_list arguments;
	va_start(arguments, format);
	array_add(&walker->walk->faults, { address, string_vformat(format, arguments) });
	va_end(arguments);
}

void walker_report_progress(struct walker *walker)
{
	if (!walker->input->progress || walker->done_bytes - walker->reported_bytes < MIB)
		return;
	walker->reported_bytes = walker->done_bytes;
	walker->input->progress(walker->input->context, walker->done_bytes);
}

struct sweep {
	struct walker *walker;
	uint64_t at; ///< All below has been dealt with.
	size_t next_segment;
	bool has_python;
};

static bool lacks_arenas(const struct walker *walker)
{
	return !walker->walk->has_main_arena && walker->input->is_cut_off;
}

static bool wants_main_segments(const struct walker *walker)
{
	const struct arena *main_arena = walker->arenas.items;
	return walker->walk->has_main_arena
		       ? !main_arena->is_contiguous && walker->main_bytes < main_arena->system_bytes
		       : lacks_arenas(walker) && !walker->main_bytes;
}

static bool wants_mapped_chunks(const struct walker *walker)
{
	return walker->knows_totals ? walker->mapped_bytes != walker->expected_mapped_bytes
				    : walker->walk->has_main_arena || lacks_arenas(walker);
}

static bool wants_pages(const struct sweep *sweep)
{
	return sweep->has_python || wants_mapped_chunks(sweep->walker) || wants_main_segments(sweep->walker);
}

/// Walks the known segments that start at or below the sweep's place, or below `address`. Returns the start
/// of the next.
static uint64_t reach(struct sweep *sweep, uint64_t address)
{
	struct walker *walker = sweep->walker;
	for (; sweep->next_segment < walker->segments.count; sweep->next_segment++) {
		const struct known_segment *segment = &walker->segments.items[sweep->next_segment];
		if (segment->range.start >= GREATER(address, sweep->at + WALK_PAGE_BYTES))
			return segment->range.start;
		if (segment->range.start < sweep->at)
			continue;
		uint64_t end = glibc_walk_segment(walker, *segment);
		sweep->at = (end + WALK_PAGE_BYTES - 1) & -(uint64_t)WALK_PAGE_BYTES;
	}
	return UINT64_MAX;
}

/// The end of what starts at this page, or 0.
static uint64_t probe_page(struct sweep *sweep, const struct proc_area *area, uint64_t page, uint64_t limit)
{
	struct walker *walker = sweep->walker;
	uint64_t end = wants_mapped_chunks(walker) ? glibc_probe_mapped_chunk(walker, page, limit) : 0;
	limit = LESSER(limit, area->end);
	if (!end && sweep->has_python)
		end = pymalloc_probe_pool(walker, page, limit);
	struct known_segment found = { { page, limit, .is_main = true }, page, .is_open_ended = true };
	if (!end && ((lacks_arenas(walker) && glibc_probe_thread_heap(walker, page, &found)) ||
		     (wants_main_segments(walker) && glibc_probe_main_segment(walker, page, limit))))
		end = glibc_walk_segment(walker, found);
	return end;
}

static bool is_searched(const struct proc_area *area)
{
	return area->readable && !area->shared &&
	       (area->inode ? starts_with(area->name, "/anon_hugepage")
			    : !starts_with(area->name, "[v") && strcmp(area->name, "[stack]") != 0);
}

static bool add_run(void *runs, uint64_t start, uint64_t end)
{
	array_add((struct address_ranges *)runs, { start, end });
	return true;
}

static void search_area(struct sweep *sweep, const struct proc_area *area)
{
	struct walker *walker = sweep->walker;
	SCOPED(array) struct address_ranges written = { 0 };
	walker->input->source->each_written(walker->input->source, area, add_run, &written);
	ARRAY_EACH(run, &written) {
		for (;;) {
			reach(sweep, run->start);
			sweep->at = GREATER(sweep->at, run->start);
			uint64_t limit = reach(sweep, 0), page = sweep->at;
			if (page >= run->end || !wants_pages(sweep))
				break;
			uint64_t end = probe_page(sweep, area, page, limit);
			sweep->at =
				(GREATER(end, page + 1) + WALK_PAGE_BYTES - 1) & -(uint64_t)WALK_PAGE_BYTES;
			walker_report_progress(walker);
		}
	}
}

/// An interpreter that is built into a program of another name still loads its modules from such a folder.
static bool has_python(const struct proc_areas *areas)
{
	ARRAY_EACH(area, areas)
		if (area->inode && strstr(area->name, "python"))
			return true;
	return false;
}

static void check_totals(struct walker *walker)
{
	// What a cut-off core lacks contradicts nothing.
	bool is_whole = !walker->input->is_cut_off;
	if (walker->knows_totals && walker->mapped_bytes != walker->expected_mapped_bytes) {
		if (walker->mapped_bytes < walker->expected_mapped_bytes)
			walker->walk->missed_bytes += walker->expected_mapped_bytes - walker->mapped_bytes;
		if (is_whole)
			walker_add_fault(
				walker, 0,
				"malloc counts %s bytes in blocks with a mapping each, but %s were found",
				format_count(walker->expected_mapped_bytes).text,
				format_count(walker->mapped_bytes).text);
	}
	if (walker->walk->has_main_arena && wants_main_segments(walker)) {
		uint64_t missed_bytes = walker->arenas.items->system_bytes - walker->main_bytes;
		walker->walk->missed_bytes += missed_bytes;
		if (is_whole)
			walker_add_fault(walker, 0, "%s of the main arena's memory was not found",
					 format_size(missed_bytes).text);
	}
}

void heap_walk_read(const struct heap_walk_input *input, struct heap_walk *out)
{
	SCOPED(walker) struct walker walker = { input, out, { input->source, input->areas } };
	glibc_find_arenas(&walker);
	glibc_read_thread_words(&walker);
	struct sweep sweep = { &walker, .has_python = has_python(input->areas) };
	ARRAY_EACH(area, input->areas) {
		reach(&sweep, area->start);
		sweep.at = GREATER(sweep.at, area->start);
		reach(&sweep, 0);
		if (sweep.at < area->end && is_searched(area) && wants_pages(&sweep))
			search_area(&sweep, area);
	}
	reach(&sweep, UINT64_MAX);
	check_totals(&walker);
	glibc_read_free_lists(&walker);
	out->walked_bytes = walker.done_bytes;
	out->arena_count = (uint32_t)walker.arenas.count;
	ARRAY_EACH(arena, &walker.arenas)
		out->has_locked_arena |= arena->is_locked;
}
