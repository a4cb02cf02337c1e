/// Budgets: parses limits such as `peak=10M`, and checks a profile against them.
#pragma once

#include "query/diff.h"
#include "query/holder_tree.h"

/// `[RESOURCE:]METRIC[_blocks][@FUNCTION]=LIMIT`, where LIMIT is a figure, `+FIGURE` or `+PERCENT%`. In
/// place of the metric and function, `type[_blocks]@TYPE` and `retained@TYPE` limit a type.
struct budget {
	char *name; ///< What came before the `=`, without blanks around its parts.
	char *resource, *function, *type; ///< NULL if not given.
	const struct metric *metric;
	bool counts_blocks;
	bool is_retained; ///< With `type`: what its blocks keep alive counts too.
	bool is_rss; ///< The resident peak of the whole tree. `metric` only tells who is responsible.
	bool is_footprint; ///< With `is_rss`: the files in RAM that the job filled count too.
	bool is_relative; ///< `limit` and `share` of the baseline's figure are allowed on top of it.
	uint64_t limit;
	double share;
};

struct budget_list {
	struct budget *items;
	size_t count, capacity;
};

/// Adds one to `list`.
MUST_USE struct error *budget_parse(const char *text, struct budget_list *list);
void drop_budget_list(struct budget_list *list);

/// Something that was not measured, and that could change a budget's verdict.
struct budget_gap {
	const char *kind; ///< A word for --allow-unseen; NULL if there is no gap.
	char *reason; ///< Whole sentences, not escaped.
};

/// The result of checking one budget. It holds unless it `is_over` or has a `gap`; it never has both.
struct budget_result {
	const struct budget *budget;
	struct reading figure, limit;
	struct reading baseline; ///< For a relative budget.
	bool is_over;
	struct budget_gap gap;
	/// For a function's share of the peak: the most that it can have held at another time, if that is
	/// more.
	uint64_t own_peak_bytes;
	bool function_is_absent; ///< No stack of the profile has it.
	/// If it is over: against the baseline, or against nothing. Its stacks that grew are responsible.
	struct diff *diff;

	struct holder_tree *holders; ///< For a budget on a type, in place of `diff`: those of its figure.

	// Private.
	struct query *queries[SIDE_COUNT];
	struct metric metric;
};

/// `baseline` may be NULL, unless the budget is relative. `selection` narrows both profiles. Gaps of
/// the kinds in `allowed` are passed over. All arguments but `selection` must outlive the result.
MUST_USE struct error *budget_result_new(const struct budget *budget, const struct analysis *analysis,
					 const struct analysis *baseline, const struct selection *selection,
					 const struct text_list *allowed, struct budget_result **out);
void budget_result_free(struct budget_result *result);
DEFINE_DROP(budget_result)

struct budget_results {
	struct budget_result **items;
	size_t count, capacity;
};

size_t budget_results_count_over(const struct budget_results *results);
size_t budget_results_count_unchecked(const struct budget_results *results);
void drop_budget_results(struct budget_results *results);

/// Fails if the profile is not fit to prove that any budget was kept, and says why.
MUST_USE struct error *budget_check_profile(const struct profile *profile);
