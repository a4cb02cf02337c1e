/// Knows which memory can be read, so that bad unwind tables cannot make the walk fault.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
	WINDOW_PAGE_BYTES = 4096,
	WINDOW_KNOWN_PAGES = 128
};

/// One thread's. A zeroed one knows nothing.
struct window {
	uintptr_t start, end; ///< All readable: in practice, the part of the stack that has been walked.
	uintptr_t known_pages[WINDOW_KNOWN_PAGES]; ///< Spares coroutines a system call at each switch.
};

/// Stretches or moves the window over [start, end). With `afresh`, does not trust the known pages.
bool window_cover(struct window *window, uintptr_t start, uintptr_t end, bool afresh);
bool window_read(struct window *window, uintptr_t address, uintptr_t *value);
