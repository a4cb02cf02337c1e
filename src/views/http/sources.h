/// Finds the source files that a profile names, within the folders that the user allows.
#pragma once

#include "base/error.h"
#include "query/stacks.h"

struct sources;

/// `folders` must exist; without any, the current one is allowed. Each of `maps` is `OLD=NEW`, which
/// replaces the start of a path and allows NEW too.
MUST_USE struct error *sources_new(const struct text_list *folders, const struct text_list *maps,
				   struct sources **out);
void sources_free(struct sources *sources);
DEFINE_DROP(sources)

/// A zeroed one is empty.
struct source_file {
	char *path; ///< Where it was found.
	char *text;
	bool guessed; ///< Found by the end of its path only.
	bool newer; ///< Changed since the run started.
};

/// Reads the file that the frames of `stacks` call `name`. A file from another folder is taken only if it
/// fits those frames. The error says what would help.
MUST_USE struct error *sources_read(const struct sources *sources, const struct stacks *stacks,
				    const char *name, struct source_file *out);
void drop_source_file(struct source_file *file);
