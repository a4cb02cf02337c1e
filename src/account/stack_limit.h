/// Bounds memory when a run has too many distinct stacks, by merging the smallest into their callers. Totals
/// stay exact.
#pragma once

#include "account/accounts.h"

enum {
	/// The room for frames that is kept free, which is the most that may be added between two checks.
	STACK_LIMIT_SPARE_NODES = 1024,
};

/// Whether the limit is still not reached after that many more sites and nodes.
static inline bool stack_limit_has_room(const struct accounts *accounts, uint64_t site_count,
					uint64_t node_count)
{
	return accounts->site_count + site_count + 1 < accounts->site_capacity &&
	       accounts->trie.count + node_count + STACK_LIMIT_SPARE_NODES < accounts->trie.capacity;
}

/// Whether one more site might not fit.
static inline bool stack_limit_is_reached(const struct accounts *accounts)
{
	return !stack_limit_has_room(accounts, 0, 0);
}

/// Renumbers the sites and nodes. What was merged ends in `merged_frame`. No events may be waiting in a
/// batch. False if the latest stacks of the active threads fill the limit by themselves.
bool stack_limit_enforce(struct accounts *accounts, uint32_t merged_frame);
