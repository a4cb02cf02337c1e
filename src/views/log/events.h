/// Prints a log's events, one to a line.
#pragma once

#include "query/events.h"

#include <stdio.h>

struct event_style {
	bool json; ///< One object on each line.
	bool stacks; ///< Whole stacks, and not only the user's own frame.
};

/// Stops early if `out` fails, which the caller checks.
void events_print(struct event_stream *stream, struct event_style style, FILE *out);
