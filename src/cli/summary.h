/// Prints the summary at the end of a recording.
#pragma once

#include "base/error.h"

/// Prints the summary of the saved profile at `path`, and then where it is and what to type next.
MUST_USE struct error *summary_print_file(const char *path, FILE *out);
