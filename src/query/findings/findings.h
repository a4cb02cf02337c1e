/// Findings: likely problems that a profile shows, each with its evidence and a remedy. A healthy program has
/// none. A new kind is one function in this folder and one row in findings.c.
#pragma once

#include "query/query.h"

struct finding {
	const char *kind; ///< A word for scripts.
	uint32_t place; ///< The label that it is about, or LABEL_NONE.
	uint64_t bytes, calls; ///< How much the problem concerns. Either may be 0.
	char *evidence, *remedy; ///< Whole sentences, which do not name the place. They are not escaped.
	const char *holder; ///< The path of the holder that grew, which is the profile's text; or NULL.
	uint64_t from_time, to_time; ///< Those of the snapshots between which it grew.
};

struct findings {
	struct finding *items;
	size_t count, capacity;
};

/// For the selected sites over the whole run, the weightiest first. Those that need PART_CELLS or
/// PART_HISTOGRAM are left out without them.
struct findings *findings_new(const struct query *query);
void findings_free(struct findings *findings);
DEFINE_DROP(findings)
