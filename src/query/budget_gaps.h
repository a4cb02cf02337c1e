/// Finds what a profile did not measure, and that could break a budget which its figure keeps.
#pragma once

#include "query/budget.h"

/// One figure of a budget, and how it came about.
struct budget_measurement {
	const struct budget *budget;
	const struct query *query; ///< For a budget on a function, it has only the sites under that.
	struct reading figure;
	uint64_t room; ///< How far the figure is below the limit.
	/// What the other sites have whose stacks may hold the function, in frames that are lost or have no
	/// name.
	uint64_t unplaced;
	const struct holder_tree *holders; ///< For a budget on a type.
};

/// The first gap whose kind is not in `allowed`, which holds lists with commas. Its `kind` is NULL if there
/// is none; otherwise the caller frees its `reason`.
struct budget_gap budget_gap_find(const struct budget_measurement *measurement,
				  const struct text_list *allowed);
/// Whether `allowed` has that kind.
bool budget_gap_is_allowed(const char *kind, const struct text_list *allowed);
/// The `unplaced` of the query's sites. `under` marks the nodes that are known to be under the function.
/// Unless it `is_named` in the profile, it may be any frame without a name.
uint64_t budget_unplaced(const struct query *query, const uint8_t *under, bool is_named);
