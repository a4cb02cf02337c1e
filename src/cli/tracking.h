/// The option --track.
#pragma once

#include "base/error.h"

/// An option's `parse` for a `struct tracking`. The word `list` prints the trackers, and ends the command.
MUST_USE struct error *tracking_parse(const char *text, void *field);
