/// Prints the output of `heaptally diff`, as a table or as folded stacks.
#pragma once

#include "query/diff.h"
#include "views/text/page.h"

/// "+1.2 MiB", "-300" or "0".
struct phrase page_change(const struct page *page, struct change change);

/// The totals of every metric, then the `limit` functions that grew most and those that shrank most.
/// `titles` say what each side is.
void diff_print(struct page *page, const struct diff *diff, const char *const titles[SIDE_COUNT],
		size_t limit);
/// One line for each stack, "root;...;leaf OLD NEW", which flamegraph.pl draws as a differential graph.
void diff_print_folded(const struct diff *diff, FILE *out);

/// The callers of `node` that are worth naming, nearest first, as "a < b < c". The caller frees it.
char *diff_fit_callers(const struct page *page, const struct diff *diff, uint32_t node, size_t columns);
