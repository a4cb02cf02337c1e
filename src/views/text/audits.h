/// What `check` prints, as text and for JUnit.
#pragma once

#include "query/allowance.h"
#include "views/text/page.h"

/// With `all`, those that passed too.
void audits_print(struct page *page, const struct audits *audits, bool all);
/// JUnit's XML, with a test case for each. `doubt`, unless NULL, makes errors of those that passed.
void audits_print_junit(const struct audits *audits, const char *doubt, FILE *out);
/// For budgets that could not be judged at all: each is an error.
void allowances_print_junit(const struct allowances *allowances, const char *cause, FILE *out);
