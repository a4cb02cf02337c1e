/// The functions that each look for one kind of problem in a profile, and their helpers. Each gets a query of
/// the heap's peak, and adds what it finds to the list.
#pragma once

#include "query/findings/findings.h"
#include "query/groups.h"

enum {
	FINDING_PLACES = 3 ///< How many of the largest places each one examines.
};

void find_growth(const struct query *query, struct findings *findings);
void find_lost(const struct query *query, struct findings *findings);
void find_cycles(const struct query *query, struct findings *findings);
void find_holder_growth(const struct query *query, struct findings *findings);
/// The kinds `pinned` and `kept`.
void find_freed(const struct query *query, struct findings *findings);
void find_copied(const struct query *query, struct findings *findings);
void find_uncollected(const struct query *query, struct findings *findings);
void find_untouched(const struct query *query, struct findings *findings);
void find_small_steps(const struct query *query, struct findings *findings);
void find_churn(const struct query *query, struct findings *findings);
void find_imbalance(const struct query *query, struct findings *findings);
void find_idle(const struct query *query, struct findings *findings);
void find_tiny_blocks(const struct query *query, struct findings *findings);

/// Gives `finding` its evidence and a copy of `remedy`, and adds it.
PRINTF(4)
void findings_add(struct findings *findings, struct finding finding, const char *remedy, const char *format,
		  ...);
/// The largest places by a metric, or NULL if the profile cannot answer it.
struct groups *finder_places(const struct query *query, const struct metric *metric);
/// "about " if the figures come from samples, and otherwise "".
const char *finder_estimate_prefix(const struct query *query);
