#include "measure/spans.h"

#include "base/macros.h"
#include "base/units.h"

#include <string.h>

/// glibc reserves this much, so aligned, for each heap of a thread's arena.
#define ARENA_BYTES (64 * MIB)
#define MAX_GUESSED_GLOBALS_BYTES MIB
#define MAX_GUARD_BYTES (64 * KIB)

static bool is_plain(const struct proc_area *area)
{
	return !area->inode && (!*area->name || strncmp(area->name, "[anon:", 6) == 0);
}

static bool is_reserve(const struct proc_area *area)
{
	return is_plain(area) && !area->readable && !area->writable;
}

/// The end of the arena's heap that starts with this area, or 0. Runtimes that reserve memory in the same
/// shape, as Go does, ask for low addresses.
static uint64_t arena_end(const struct proc_areas *areas, const struct proc_area *area, uint64_t lowest)
{
	if (area->start % ARENA_BYTES || area->start < lowest || !is_plain(area) || !area->writable)
		return 0;
	const struct proc_area *last = area;
	while (last->end % ARENA_BYTES && last + 1 < areas->items + areas->count &&
	       last[1].start == last->end && is_plain(last + 1) && !is_reserve(last))
		last++;
	bool is_whole = last->end >= area->start + ARENA_BYTES;
	return is_whole && (is_reserve(last) || last->end % ARENA_BYTES == 0) ? last->end : 0;
}

/// For stacks that are no living thread's: those of coroutines, and those that glibc keeps for new threads.
static bool follows_guard(const struct proc_areas *areas, const struct proc_area *area)
{
	return area > areas->items && is_plain(area) && area->writable && is_reserve(area - 1) &&
	       area[-1].end == area->start && area[-1].end - area[-1].start <= MAX_GUARD_BYTES;
}

/// For modules that no agent has told of: the pieces of a loaded file, and the zeroes after them.
static bool looks_like_globals(const struct proc_areas *areas, const struct proc_area *area,
			       bool knows_program)
{
	if (area == areas->items || !area[-1].inode)
		return false;
	if (area->inode)
		return area[-1].inode == area->inode;
	// A larger area is likely to have merged with the mapping above it.
	return area[-1].writable && area[-1].end == area->start &&
	       ((!knows_program && area[-1].inode == areas->items[0].inode) ||
		area->end - area->start <= MAX_GUESSED_GLOBALS_BYTES);
}

static void add_span(struct spans *spans, struct span span)
{
	struct span *last = spans->count ? &spans->items[spans->count - 1] : NULL;
	if (span.start >= span.end)
		return;
	if (last && last->end == span.start && last->kind == span.kind &&
	    (span.kind == SPAN_MAIN_HEAP || span.kind == SPAN_ARENA))
		last->end = span.end;
	else
		array_add(spans, span);
}

static uint64_t main_stack_address(const struct proc_areas *areas)
{
	ARRAY_EACH(area, areas)
		if (strcmp(area->name, "[stack]") == 0)
			return area->start;
	return 0;
}

void spans_find(const struct proc_areas *areas, const struct address_ranges *modules,
		const struct address_ranges *stacks, struct spans *out)
{
	const uint64_t page_mask = (uint64_t)getpagesize() - 1, lowest_arena = main_stack_address(areas) / 8;
	size_t next_module = 0, next_stack = 0;
	uint64_t in_arena_until = 0;
	ARRAY_EACH(area, areas) {
		if (area->start >= in_arena_until)
			in_arena_until = arena_end(areas, area, lowest_arena);
		while (next_module < modules->count && modules->items[next_module].end <= area->start)
			next_module++;
		struct span span = { area->start, area->end, SPAN_MAPPING };
		if (next_module < modules->count &&
		    (modules->items[next_module].start & ~page_mask) <= area->start) {
			span.start =
				LESSER(area->end, (modules->items[next_module].end + page_mask) & ~page_mask);
			add_span(out, (struct span){ area->start, span.start, SPAN_GLOBALS });
		}
		// Stacks merge with each other, and with any mapping next to them.
		bool has_stack = false;
		for (; next_stack < stacks->count && stacks->items[next_stack].end <= area->end;
		     next_stack++) {
			struct address_range stack = stacks->items[next_stack];
			if (stack.start < span.start || area->start < in_arena_until)
				continue;
			add_span(out, (struct span){ span.start, stack.start, SPAN_MAPPING });
			add_span(out, (struct span){ stack.start, stack.end, SPAN_STACK });
			span.start = stack.end;
			has_stack = true;
		}
		if (strcmp(area->name, "[heap]") == 0)
			span.kind = SPAN_MAIN_HEAP;
		else if (area->start < in_arena_until && area->writable)
			span.kind = SPAN_ARENA;
		else if (strcmp(area->name, "[stack]") == 0 || (!has_stack && follows_guard(areas, area)))
			span.kind = SPAN_STACK;
		else if (span.start == area->start && looks_like_globals(areas, area, modules->count))
			span.kind = SPAN_GLOBALS;
		add_span(out, span);
	}
}
