/// Finds frames by what a person types into a search box, or by the function that they picked.
#pragma once

#include "query/stacks.h"

/// Sets to 1 the `marks`, which are by label, of the frames whose function or "file:line" contains `text` in
/// any letter case. A file's folders count only if `text` has a slash. If no frame contains the text, it is
/// tried as a regular expression.
void frames_mark_matching(const struct stacks *stacks, const char *text, uint8_t *marks);

/// The same for the lines of one function, which is given as "NAME in FILE", or as "NAME" for all of that
/// name. With `any_folder`, only the base name of FILE counts.
void frames_mark_function(const struct stacks *stacks, const char *function, bool any_folder, uint8_t *marks);
