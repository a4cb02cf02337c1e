/// The live blocks of one process from a fork or exec to its next exec or its end, and what those events do
/// to them.
#pragma once

#include "account/accounts.h"

struct address_space {
	/// NULL for the copy that is made at a fork, until the child takes it over.
	struct process_account *process;
	uint64_t born_us; ///< Older blocks in its tables were inherited, and count in the parent.
	bool has_older_blocks; ///< Those with just that `born_us` are from before an attach.
	bool is_exiting; ///< See space_begin_exit().
	uint32_t last_slot; ///< The time slot in which it began to exit.
	uint32_t log_row; ///< For the observer that logs events; starts as 0.
	uint64_t contradiction_count; ///< Allocations at an address that was live already.
	struct live_table heap;
	struct live_table *tables[MAX_RESOURCES]; ///< Of the other resources; NULL while unused.
	struct live_resources *live_resources; ///< See live_resources.h; NULL while unused.
	struct range_index *ranges[MAX_RESOURCES]; ///< See ranges.h; NULL while unused.
};

/// An empty one, which the caller frees before the accounts. `process` may be NULL.
struct address_space *space_new(struct accounts *accounts, struct process_account *process);
/// Forgets its blocks without counting them anywhere. space_end() counts them.
void space_free(struct accounts *accounts, struct address_space *space);

/// Sets `born_us` to the present, so that whatever space_inherit() gives it is older.
void space_start(struct accounts *accounts, struct address_space *space);
/// Replaces the child's blocks by the parent's. The two share their tables until either changes them.
void space_inherit(struct address_space *child, struct address_space *parent);

/// Takes its blocks out of what is live, before an exit or exec. Its threads may still allocate and free, but
/// none of that counts towards a peak.
void space_begin_exit(struct accounts *accounts, struct address_space *space);
/// Puts them back after an exec that failed.
void space_cancel_exit(struct accounts *accounts, struct address_space *space);
/// Counts its blocks as unfreed, lists its unreleased resources, and empties it.
void space_end(struct accounts *accounts, struct address_space *space);
/// Adds its own blocks to the log of freed ones: as unfreed if it is exiting, and otherwise as still live.
void space_log_remaining(struct accounts *accounts, struct address_space *space);
