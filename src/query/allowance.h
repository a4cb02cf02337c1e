/// Budgets: how much of a metric a run may have, and whether it kept to that.
#pragma once

#include "query/diff.h"

/// `[RESOURCE:]METRIC[_blocks][@FUNCTION]=LIMIT`, where LIMIT is a figure, `+FIGURE` or `+PERCENT%`.
struct allowance {
	char *name; ///< What came before the `=`, without blanks around its parts.
	char *resource, *function; ///< NULL if not given.
	const struct metric *metric;
	bool counts_blocks;
	bool is_rss; ///< The resident peak of the whole tree. `metric` only tells who is responsible.
	bool is_relative; ///< `limit` and `share` of the baseline's figure are allowed on top of it.
	uint64_t limit;
	double share;
};

struct allowances {
	struct allowance *items;
	size_t count, capacity;
};

/// Adds one to `allowances`.
MUST_USE struct error *allowance_parse(const char *text, struct allowances *allowances);
void drop_allowances(struct allowances *allowances);

/// How a run did against one allowance.
struct audit {
	const struct allowance *allowance;
	struct reading figure, limit;
	struct reading baseline; ///< For a relative allowance.
	bool is_over;
	uint64_t unscanned_bytes; ///< For `lost`: unfreed in processes that were not scanned.
	bool function_is_absent; ///< No stack of the profile has it.
	/// If it is over: against the baseline, or against nothing. Its stacks that grew are responsible.
	struct diff *diff;

	// Private.
	struct query *queries[SIDE_COUNT];
	struct metric metric;
};

/// `baseline` may be NULL, unless the allowance is relative. `selection` narrows both profiles.
/// All arguments but `selection` must outlive the result.
MUST_USE struct error *audit_new(const struct allowance *allowance, const struct analysis *analysis,
				 const struct analysis *baseline, const struct selection *selection,
				 struct audit **out);
void audit_free(struct audit *audit);
DEFINE_DROP(audit)

struct audits {
	struct audit **items;
	size_t count, capacity;
};

size_t audits_count_over(const struct audits *audits);
void drop_audits(struct audits *audits);

/// Says why figures that keep to a budget prove nothing about this profile, if that is so.
MUST_USE struct error *audit_check_profile(const struct profile *profile);
