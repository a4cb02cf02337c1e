/// `LOW-HIGH` in a report's filter. Either end may be empty, and both ends are included.
#pragma once

#include "base/memory.h"
#include "base/units.h"

#include <string.h>

struct range {
	uint64_t low, high;
};

#define WHOLE_RANGE \
	{ \
		0, UINT64_MAX \
	}

static inline bool range_holds(struct range range, uint64_t value)
{
	return value >= range.low && value <= range.high;
}

/// `parse` reads one end, as parse_size() does.
MUST_USE static inline struct error *
range_parse(const char *text, struct error *(*parse)(const char *text, uint64_t *out), struct range *range)
{
	const char *dash = strchr(text, '-');
	if (!dash)
		return error_new("'%s' is not a range, such as 10-20, 10- or -20", text);
	SCOPED(memory) char *low = string_copy_n(text, (size_t)(dash - text));
	if (*low)
		TRY(parse(low, &range->low));
	return dash[1] ? parse(dash + 1, &range->high) : NULL;
}
