/// What `diff` and `check` print.
#pragma once

#include "query/allowance.h"
#include "views/text/page.h"

/// "+1.2 MiB", "-300" or "0".
struct phrase page_change(const struct page *page, struct change change);

/// The totals of every metric, then the `limit` functions that grew most and those that shrank most.
/// `titles` say what each side is.
void changes_print(struct page *page, const struct diff *diff, const char *const titles[SIDE_COUNT],
		   size_t limit);
/// One line for each stack, "root;...;leaf OLD NEW", which flamegraph.pl draws as a differential graph.
void changes_print_folded(const struct diff *diff, FILE *out);

/// The callers of `node` that are worth naming, nearest first, as "a < b < c". The caller frees it.
char *changes_fit_callers(const struct page *page, const struct diff *diff, uint32_t node, size_t columns);

/// "peak is 12.0 MiB, over the limit of 10.0 MiB by 2.0 MiB". The caller frees it.
char *audit_describe(const struct page *page, const struct audit *audit);
/// The stacks that are responsible for an audit that is over.
void audit_print_culprits(struct page *page, const struct audit *audit);
/// With `all`, those that passed too.
void audits_print(struct page *page, const struct audits *audits, bool all);
/// JUnit's XML, with a test case for each. `doubt`, unless NULL, makes errors of those that passed.
void audits_print_junit(const struct audits *audits, const char *doubt, FILE *out);
/// For budgets that could not be judged at all: each is an error.
void allowances_print_junit(const struct allowances *allowances, const char *cause, FILE *out);
