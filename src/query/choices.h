/// Builds the error for a name that matches nothing, which lists the valid names.
#pragma once

#include "base/error.h"
#include "base/intern.h"

/// A zeroed one is empty.
struct choices {
	struct string_pool names;
};

/// Ignores empty and repeated names.
void choices_add(struct choices *choices, const char *name);
/// "there is no KIND 'WANTED'; choose from a, b, c". A long list is cut.
MUST_USE struct error *choices_refuse(const struct choices *choices, const char *kind, const char *wanted);

static inline void drop_choices(struct choices *choices)
{
	string_pool_free(&choices->names);
}
