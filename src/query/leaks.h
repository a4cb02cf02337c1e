/// Adds up the results of --leaks by class, suppression and holder: at the ends of the processes, or at the
/// snapshot that a query names. Suppressed blocks are in no class and no metric.
#pragma once

#include "query/query.h"

/// For a resource other than the heap, it is all that is unfreed and not suppressed.
extern const struct metric metric_lost;
/// One for each `leak_class`. They are not for users to choose.
extern const struct metric leak_class_metrics[LEAK_CLASS_COUNT];

struct rule_use {
	const char *name;
	struct amount amount;
};

struct leak_totals {
	struct amount classes[LEAK_CLASS_COUNT];
	struct amount suppressed;
	struct amount unscanned; ///< Live, but in a process that was not scanned then.
	ARRAY(struct rule_use) rules; ///< Those that hid something, the largest first.
	struct text_list unused_rules; ///< The names of the user's that match nothing in the whole profile.
};

/// The query must support `metric_lost`.
struct leak_totals leak_totals_of(const struct query *query);

static inline void drop_leak_totals(struct leak_totals *totals)
{
	array_free(&totals->rules);
	array_free(&totals->unused_rules);
}

struct holder_total {
	enum holder_kind kind;
	const char *name; ///< Of the variable, the thread or the mapping. An unnamed global has its offset.
	const char *module; ///< The path; empty for all but globals.
	struct amount amount;
	uint32_t place; ///< The label that allocated most of it.
};

struct holder_totals {
	ARRAY(struct holder_total) all; ///< Largest first.
	struct string_pool names; ///< Private.
};

/// Who holds the blocks that are reachable or possibly lost.
struct holder_totals *holder_totals_new(const struct query *query);
void holder_totals_free(struct holder_totals *holders);
DEFINE_DROP(holder_totals)
