/// Prints types and holders for `diff` and `check`. The report's sections are in sections.h.
#pragma once

#include "query/holder_changes.h"
#include "views/text/page.h"

/// Loses the middle of a path, so that the variable and the last member stay. The caller frees it.
char *page_fit_path(const struct page *page, const char *path, size_t columns);
/// The types and holders that grew and shrank, if both sides have them.
void holder_changes_print(struct page *page, const struct query *const sides[SIDE_COUNT], size_t limit);
