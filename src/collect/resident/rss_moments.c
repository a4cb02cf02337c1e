/// Keeps the times of the snapshots and live views at which the resident memory is to be measured.
#include "collect/resident/rss_moments.h"

#include <string.h>

enum {
	MAX_MEASURED_SNAPSHOTS = 256
};

/// False if the present time was queued before.
static bool queue_present(struct rss_moments *moments)
{
	uint64_t time = moments->collector->accounts->time;
	if (moments->measured_time == time + 1)
		return false;
	moments->kept_time = moments->measured_time;
	moments->measured_time = time + 1;
	array_add(&moments->times, time);
	return true;
}

void rss_moments_add_snapshot(struct rss_moments *moments, bool is_measuring)
{
	if (moments->snapshot_count == MAX_MEASURED_SNAPSHOTS) {
		profile_note(moments->collector->profile, "unmeasured_snapshots", 0,
			     "The resident memory was measured only at the first %d snapshots.",
			     MAX_MEASURED_SNAPSHOTS);
		return;
	}
	moments->snapshot_count++;
	rss_moments_end_live_view(moments, is_measuring);
	queue_present(moments);
}

void rss_moments_begin_live_view(struct rss_moments *moments)
{
	moments->is_for_live_view = queue_present(moments);
}

void rss_moments_end_live_view(struct rss_moments *moments, bool is_measuring)
{
	// One that is still being measured stays, and serves a moment of the same time.
	if (moments->is_for_live_view && !is_measuring) {
		ledger_store_forget_moment(moments->store, moments->measured_time - 1);
		moments->measured_time = moments->kept_time;
	}
	moments->is_for_live_view = false;
}

uint64_t rss_moments_take(struct rss_moments *moments)
{
	uint64_t *times = moments->times.items, time = times[0];
	memmove(times, times + 1, --moments->times.count * sizeof *times);
	return time;
}

void rss_moments_free(struct rss_moments *moments)
{
	array_free(&moments->times);
}
