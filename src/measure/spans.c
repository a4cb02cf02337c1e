/// Classifies each range of a process's anonymous memory by its use.
#include "measure/spans.h"

#include "base/macros.h"
#include "base/units.h"
#include "measure/loaded_files.h"
#include "profile/allocators.h"

#include <string.h>

/// glibc reserves this much, so aligned, for each heap of a thread's arena.
#define ARENA_BYTES (64 * MIB)
#define MAX_GUESSED_GLOBALS_BYTES MIB
#define MAX_GUARD_BYTES (64 * KIB)

_Static_assert(ARENA_BYTES == UINT64_C(1) << WINDOW_BITS, "the live table remembers blocks by arena");

/// Walks up the address space. Each index is that of the first range that does not lie wholly below.
struct finder {
	const struct attribution_input *input;
	const struct proc_areas *areas;
	size_t module, stack, mapping, allocator, known;
	const char *malloc_name;
	uint64_t named_code; ///< The last address of an allocator's code that was looked up.
	const char *code_name;
	uint64_t go_heap_end, bss_end;
};

static bool is_plain(const struct proc_area *area)
{
	return !area->inode && (!*area->name || strncmp(area->name, "[anon:", 6) == 0);
}

static bool is_reserve(const struct proc_area *area)
{
	return is_plain(area) && !area->readable && !area->writable;
}

/// Moves `*index` past the ranges that end at or below the span's start, and cuts the span at the next
/// range's start or end. True if that range holds the span.
#define NARROW_TO(span, ranges, index) \
	({ \
		while (*(index) < (ranges)->count && (ranges)->items[*(index)].end <= (span)->start) \
			++*(index); \
		*(index) < (ranges)->count &&narrow(span, (ranges)->items[*(index)].start, \
						    (ranges)->items[*(index)].end); \
	})

static bool narrow(struct span *span, uint64_t start, uint64_t end)
{
	bool holds = start <= span->start && span->start < end;
	if (span->start < end)
		span->end = LESSER(span->end, holds ? end : start);
	return holds;
}

static const char *allocator_at(struct finder *finder, uint64_t code)
{
	if (code != finder->named_code) {
		const struct proc_area *area = loaded_area_at(finder->areas, code);
		finder->code_name = area && area->inode ? loaded_file_allocator(area) : "";
		finder->named_code = code;
	}
	return finder->code_name;
}

static bool malloc_is(const struct finder *finder, const char *name)
{
	return strcmp(finder->malloc_name, name) == 0;
}

/// Whether the 64 MiB from `start` are one of glibc's heaps for threads: writable memory, then a reserve for
/// the rest, where malloc() has placed blocks. Blocks with a mapping each can fill such a window too, but
/// they all lie at the starts of their pages.
static bool is_arena(const struct finder *finder, uint64_t start)
{
	const struct proc_areas *areas = finder->areas;
	unsigned history = live_table_window(finder->input->blocks, start);
	const struct proc_area *area = history ? loaded_area_at(areas, start) : NULL;
	if (!area || !is_plain(area) || !area->writable)
		return false;
	while (area->end < start + ARENA_BYTES && area + 1 < areas->items + areas->count &&
	       area[1].start == area->end && is_plain(area + 1) && !is_reserve(area))
		area++;
	return area->end >= start + ARENA_BYTES && (is_reserve(area) || history & WINDOW_HAD_PACKED_BLOCK);
}

/// The two guesses here are for processes without an agent.
static bool follows_guard(const struct proc_areas *areas, const struct proc_area *area)
{
	return area > areas->items && is_plain(area) && area->writable && is_reserve(area - 1) &&
	       area[-1].end == area->start && area[-1].end - area[-1].start <= MAX_GUARD_BYTES;
}

/// The pieces of a loaded file, and the zeroes after them.
static bool looks_like_globals(const struct proc_areas *areas, const struct proc_area *area)
{
	if (area == areas->items || !area[-1].inode)
		return false;
	if (area->inode)
		return area[-1].inode == area->inode;
	// A larger area is likely to have merged with the mapping above it.
	return area[-1].writable && area[-1].end == area->start && is_plain(area) &&
	       (area[-1].inode == areas->items[0].inode ||
		area->end - area->start <= MAX_GUESSED_GLOBALS_BYTES);
}

/// Go's runtime names its heap where the kernel allows, and otherwise asks for a fixed address.
static bool is_go_heap(const struct finder *finder, const struct proc_area *area)
{
	return is_plain(area) && (strcmp(area->name, "[anon: Go: heap]") == 0 ||
				  area->start == 0xc000000000 || area->start == finder->go_heap_end);
}

/// For a span that no recorded range holds, in a process with an agent.
static void classify_unrecorded(struct finder *finder, const struct proc_area *area, struct span *span)
{
	uint64_t window = span->start & -ARENA_BYTES;
	if (area->inode || narrow(span, 0, finder->bss_end)) {
		span->kind = SPAN_GLOBALS; // Only the loader maps a file unseen.
	} else if (malloc_is(finder, ALLOCATOR_SANITIZER)) {
		span->kind = SPAN_MAPPING;
		span->name = "sanitizer's heap and shadow memory";
	} else if (strcmp(area->name, "[heap]") == 0) {
		// The other allocators move the break through sbrk(), where it is recorded.
		bool is_tcmalloc = malloc_is(finder, ALLOCATOR_TCMALLOC);
		span->kind = is_tcmalloc ? SPAN_OTHER_HEAP : SPAN_MAIN_HEAP;
		span->name = is_tcmalloc ? ALLOCATOR_TCMALLOC : ALLOCATOR_GLIBC;
	} else if (area->writable && is_plain(area)) {
		bool has_arenas = !malloc_is(finder, ALLOCATOR_JEMALLOC) &&
				  !malloc_is(finder, ALLOCATOR_MIMALLOC) &&
				  !malloc_is(finder, ALLOCATOR_TCMALLOC);
		span->end = LESSER(span->end, window + ARENA_BYTES);
		span->kind = has_arenas && is_arena(finder, window) ? SPAN_ARENA : SPAN_UNKNOWN;
		span->name = span->kind == SPAN_ARENA ? ALLOCATOR_GLIBC : NULL;
		if (span->kind == SPAN_UNKNOWN && finder->input->has_older_mappings)
			*span = (struct span){ span->start, span->end, SPAN_MAPPING,
					       .name = "memory mapped before the attach" };
	}
}

/// The span that begins at `start`, within the area.
static struct span next_span(struct finder *finder, const struct proc_area *area, uint64_t start,
			     bool may_guess)
{
	const struct attribution_input *input = finder->input;
	struct span span = { start, area->end };
	if (NARROW_TO(&span, &input->modules, &finder->module) ||
	    (may_guess && looks_like_globals(finder->areas, area))) {
		span.kind = SPAN_GLOBALS;
	} else if (NARROW_TO(&span, &input->pages->stacks, &finder->stack) ||
		   strcmp(area->name, "[stack]") == 0 || (may_guess && follows_guard(finder->areas, area))) {
		span.kind = SPAN_STACK;
	} else if (NARROW_TO(&span, &input->mappings, &finder->mapping)) {
		span.kind = SPAN_MAPPING;
		span.site = input->mappings.items[finder->mapping].site;
	} else if (NARROW_TO(&span, &input->allocators, &finder->allocator)) {
		span.kind = SPAN_OTHER_HEAP;
		span.name = allocator_at(finder, input->allocators.items[finder->allocator].code);
	} else if (input->known_spans && NARROW_TO(&span, input->known_spans, &finder->known)) {
		span.kind = input->known_spans->items[finder->known].kind;
		span.name = input->known_spans->items[finder->known].name;
	} else if (input->blocks) {
		classify_unrecorded(finder, area, &span);
	}
	if (area->end == finder->go_heap_end && span.kind != SPAN_OTHER_HEAP) {
		span.kind = SPAN_MAPPING;
		span.name = "Go heap";
	}
	return span;
}

static void add_span(struct spans *spans, struct span span)
{
	struct span *last = spans->count ? &spans->items[spans->count - 1] : NULL;
	if (last && last->end == span.start && last->kind == span.kind && last->site == span.site &&
	    last->name == span.name)
		last->end = span.end;
	else
		array_add(spans, span);
}

/// Whether a thread's stack is known in the area, so that the rest of it is no stack.
static bool holds_stack(struct finder *finder, const struct proc_area *area)
{
	struct span span = { area->start, area->end };
	return NARROW_TO(&span, &finder->input->pages->stacks, &finder->stack) || span.end < area->end;
}

void spans_find(const struct attribution_input *input, struct spans *out)
{
	struct finder finder = { input, &input->pages->areas, .code_name = "" };
	finder.malloc_name = allocator_at(&finder, input->allocators.malloc_code);
	ARRAY_EACH(area, finder.areas) {
		if (is_go_heap(&finder, area))
			finder.go_heap_end = area->end;
		if (input->blocks && is_plain(area) && area > finder.areas->items && area[-1].inode &&
		    area[-1].writable && area[-1].end == area->start)
			finder.bss_end = loaded_file_bss_end(area - 1);
		bool may_guess = !input->blocks && !holds_stack(&finder, area);
		for (uint64_t start = area->start; start < area->end;) {
			struct span span = next_span(&finder, area, start, may_guess);
			add_span(out, span);
			start = span.end;
		}
	}
}
