/// Bounds memory when a run has too many distinct stacks, by merging the smallest into their callers. Totals
/// stay exact.
#pragma once

#include "account/accounts.h"

enum {
	/// The room for frames that is kept free, which is the most that may be added between two checks.
	STACK_LIMIT_SPARE_NODES = 1024,
};

/// Whether one more site might not fit.
static inline bool stack_limit_is_reached(const struct accounts *accounts)
{
	return accounts->site_count + 1 >= accounts->site_capacity ||
	       accounts->trie.count + STACK_LIMIT_SPARE_NODES >= accounts->trie.capacity;
}

/// Renumbers the sites and nodes. What was merged ends in `merged_frame`. No events may be waiting in a
/// batch. False if the latest stacks of the active threads fill the limit by themselves.
bool stack_limit_enforce(struct accounts *accounts, uint32_t merged_frame);
