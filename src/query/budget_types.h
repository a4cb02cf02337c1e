/// Measures budgets on a type, such as `type@Session=10M`.
#pragma once

#include "query/budget.h"
#include "query/holder_tree.h"

/// The types that the budget names, by row of the tree. The caller frees it.
bool *budget_mark_types(const struct budget *budget, const struct holder_tree *tree);
/// The moment that the query names, and otherwise the one of all that were read at which the figure is
/// highest.
MUST_USE struct error *budget_measure_type(const struct budget *budget, const struct query *query,
					   struct reading *figure, struct holder_tree **tree);
/// If the heap was not read near enough to its peak to rule out a figure above `limit`, sentences that say
/// so, which the caller frees. Otherwise NULL.
char *budget_type_check_peak(const struct budget *budget, const struct query *query, uint64_t limit);
