/// Writes a call graph in Callgrind's format, with event columns that the caller chooses.
#pragma once

#include "query/paths.h"

enum {
	CALLGRIND_MAX_EVENTS = 24
};

struct callgrind_events {
	const char *names[CALLGRIND_MAX_EVENTS];
	size_t count;
	/// Sets the figures of a path at which sites end, and gives its number of allocations.
	uint64_t (*measure)(const struct paths *paths, const struct path *path, uint64_t *figures,
			    const void *context);
	const void *context;
};

/// `paths` are those of `query`, with lines.
void callgrind_write(const struct query *query, const struct paths *paths,
		     const struct callgrind_events *events, FILE *out);
