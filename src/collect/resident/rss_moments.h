/// Keeps the times of the snapshots and live views at which the resident memory is to be measured.
///
/// Ledgers of one time are added up, so no time is measured twice. In calls or bytes, time can stand still.
/// A snapshot's ledger stays, and a live view's is removed again. Only the main thread calls these functions.
#pragma once

#include "collect/core/state.h"
#include "measure/ledger_store.h"

struct rss_moments {
	struct collector *collector;
	struct ledger_store *store; ///< Where their ledgers go.
	ARRAY(uint64_t) times; ///< Still to be measured.
	uint32_t snapshot_count;
	/// One more than the time of the latest snapshot or live view that was measured, and of the one
	/// before; or 0.
	uint64_t measured_time, kept_time;
	bool is_for_live_view; ///< The latest was for a live view.
};

/// Queues the present, and ends any live view. Past the limit on snapshots, only adds a note to the profile.
/// Here and below, `is_measuring` says whether the ledger of an earlier moment is still to come.
void rss_moments_add_snapshot(struct rss_moments *moments, bool is_measuring);
void rss_moments_begin_live_view(struct rss_moments *moments);
void rss_moments_end_live_view(struct rss_moments *moments, bool is_measuring);
/// Removes the earliest of `times`, which must not be empty, and returns it.
uint64_t rss_moments_take(struct rss_moments *moments);
void rss_moments_free(struct rss_moments *moments);
