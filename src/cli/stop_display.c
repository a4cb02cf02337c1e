/// Prints the announcement and the progress of a stop.
#include "cli/stop_display.h"

#include "base/units.h"

#include <poll.h>

static void announce_stop(void *context, uint64_t memory_bytes, uint64_t likely_ns)
{
	const struct stop_display *display = context;
	if (likely_ns >= display->least_ns)
		terminal_say("stopping process %d for about %s to read its %s", display->pid,
			     format_duration(likely_ns).text, format_size(memory_bytes).text);
}

static void show_progress(void *context, const char *step, uint64_t done_bytes, uint64_t total_bytes)
{
	struct stop_display *display = context;
	// A terminal that takes no output, as after Ctrl-S, must not keep the process stopped.
	if (poll(&(struct pollfd){ STDERR_FILENO, POLLOUT }, 1, 0) <= 0)
		return;
	if (total_bytes >= done_bytes && total_bytes)
		progress_show(&display->progress, "%s, %s of about %s", step, format_size(done_bytes).text,
			      format_size(total_bytes).text);
	else
		progress_show(&display->progress, "%s%s%s", step, done_bytes ? ", " : "",
			      done_bytes ? format_size(done_bytes).text : "");
}

void stop_display_start(struct stop_display *display, struct inspect_options *options)
{
	display->progress = progress_start();
	options->announce = announce_stop;
	options->progress = show_progress;
	options->context = display;
}
