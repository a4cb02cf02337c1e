/// Tracks which memory the stack walk can read without a fault.
#include "unwind/window.h"

#include "unwind/host.h"

/// A gap up to this size is probed and becomes part of the window.
enum {
	MAX_GAP_BYTES = 16 * WINDOW_PAGE_BYTES,
	MAX_SPAN_BYTES = 64 << 20
};

static bool page_readable(struct window *window, uintptr_t page, bool afresh)
{
	uintptr_t *known = &window->known_pages[page * 0x9e3779b97f4a7c15u >> 57];
	_Static_assert(WINDOW_KNOWN_PAGES == 1 << 7, "the shift above gives 7 bits");
	if (page && *known == page && !afresh)
		return true;
	if (!page || !unwind_host_readable(page))
		return false;
	*known = page;
	return true;
}

static bool pages_readable(struct window *window, uintptr_t start, uintptr_t end, bool afresh)
{
	for (uintptr_t page = start; page < end; page += WINDOW_PAGE_BYTES)
		if (!page_readable(window, page, afresh))
			return false;
	return true;
}

bool window_cover(struct window *window, uintptr_t start, uintptr_t end, bool afresh)
{
	if (end - start > MAX_SPAN_BYTES || (intptr_t)start < 0 || (intptr_t)end < 0)
		return false;
	start &= -(uintptr_t)WINDOW_PAGE_BYTES;
	end = (end + WINDOW_PAGE_BYTES - 1) & -(uintptr_t)WINDOW_PAGE_BYTES;

	bool near =
		window->end && start <= window->end + MAX_GAP_BYTES && end + MAX_GAP_BYTES >= window->start;
	if (near && pages_readable(window, start, window->start, afresh) &&
	    pages_readable(window, window->end, end, afresh)) {
		window->start = start < window->start ? start : window->start;
		window->end = end > window->end ? end : window->end;
		return true;
	}
	if (!pages_readable(window, start, end, afresh))
		return false;
	window->start = start;
	window->end = end;
	return true;
}

bool window_read(struct window *window, uintptr_t address, uintptr_t *value)
{
	if (!window_cover(window, address, address + sizeof *value, false))
		return false;
	__builtin_memcpy(value, (const void *)address, sizeof *value);
	return true;
}
