/// Tells the user, on standard error, how long a process will be stopped and how far the reading has come.
#pragma once

#include "base/terminal.h"
#include "inspect/inspect.h"

/// Zeroed, but for the first two fields.
struct stop_display {
	int32_t pid;
	uint64_t least_ns; ///< A shorter stop is not announced.
	struct progress progress;
};

/// Sets the callbacks of `options`, which `display` must outlive.
void stop_display_start(struct stop_display *display, struct inspect_options *options);

static inline void drop_stop_display(struct stop_display *display)
{
	progress_clear(&display->progress);
}
