/// What the web view shows: a profile, perhaps another to compare it with, and the source that may be read.
#pragma once

#include "query/query.h"
#include "views/http/sources.h"

#include <sys/stat.h>

struct viewed_profile {
	const char *path;
	struct stat status; ///< Of the file, just before it was first read.
	const struct stack_options *stack_options;
	struct analysis *analysis; ///< Owned.
	struct analysis *baseline; ///< Owned; may be NULL.
	const char *baseline_path;
	const struct sources *sources; ///< NULL shows no source text.
	/// What the page starts with. A page in a file cannot change its filters.
	const struct selection *selection;
	uint32_t generation; ///< How often the file has been read again.
};

static inline void drop_viewed_profile(struct viewed_profile *viewed)
{
	analysis_free(viewed->analysis);
	analysis_free(viewed->baseline);
}
