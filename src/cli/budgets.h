/// The options that `check` and `run` share, and how both apply them.
#pragma once

#include "cli/selectors.h"
#include "query/budget.h"

struct budget_settings {
	struct text_list limits, allowed_gaps;
	const char *baseline, *junit;
};

/// Sets a `struct budget_settings`.
extern const struct option_group budget_options;

struct budgets {
	struct budget_list list;
	const struct budget_settings *settings;
	const struct selectors *selectors;
};

/// Refuses whatever can be refused before the program has run. The arguments must outlive `budgets`,
/// which starts zeroed.
MUST_USE struct error *budgets_prepare(const struct budget_settings *settings,
				       const struct selectors *selectors, struct budgets *budgets);
void drop_budgets(struct budgets *budgets);

/// Prints the budgets that the profile at `operand` breaks, and with `all` the others too. It is an error if
/// none is broken only because the profile tells too little.
MUST_USE struct error *budgets_apply(const struct budgets *budgets, const char *operand, FILE *out, bool all,
				     bool *any_over);
