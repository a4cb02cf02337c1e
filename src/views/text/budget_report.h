/// Prints the results of checking budgets, as text and as JUnit XML.
#pragma once

#include "query/budget.h"
#include "views/text/page.h"

/// With `all`, those that passed too; otherwise those that are broken or cannot be checked.
void budget_results_print(struct page *page, const struct budget_results *results, bool all);
/// JUnit's XML, with a test case for each. `unreliable`, unless NULL, makes errors of those that passed.
void budget_results_print_junit(const struct budget_results *results, const char *unreliable, FILE *out);
/// For budgets that could not be judged at all: each is an error.
void budget_list_print_junit(const struct budget_list *list, const char *cause, FILE *out);
