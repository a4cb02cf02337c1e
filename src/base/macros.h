/// Small general macros, for all code but the agent.
#pragma once

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define MUST_USE __attribute__((warn_unused_result))
#define PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/// Arguments are evaluated twice.
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))
/// -1, 0 or 1, for qsort.
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
