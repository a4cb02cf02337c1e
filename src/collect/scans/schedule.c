/// Has a process scanned once for each snapshot, once at its end, and whenever its heap has grown by a share.
#include "collect/scans/schedule.h"

#include "base/clock.h"
#include "base/units.h"
#include "wire/scan.h"

#define LEAST_PEAK_BYTES (4 * MIB)
/// The graph of a forked child costs as much as its parent's, and most children allocate little.
#define LEAST_FORKED_BYTES (256 * KIB)

enum {
	/// Growth by one part in this many always calls for a graph. All of them together then cost five
	/// times the last.
	MUCH_GROWTH = 4,
	/// So does this little, as long as the stops take no more than one part in DUTY of the time.
	LITTLE_GROWTH = 32,
	DUTY = 20,
};

static bool has_grown(const struct scan_schedule *schedule, uint64_t heap_bytes, unsigned share)
{
	return heap_bytes >= LEAST_PEAK_BYTES &&
	       heap_bytes > schedule->largest_bytes +
				    GREATER(schedule->largest_bytes, schedule->global_bytes) / share;
}

struct scan_purpose scan_schedule_purpose(const struct scan_schedule *schedule, struct scan_offer offer)
{
	bool may_graph =
		offer.with_holders && !schedule->has_end_graph &&
		(!schedule->is_forked || schedule->largest_bytes || offer.heap_bytes >= LEAST_FORKED_BYTES);
	struct scan_purpose purpose = { 0 };
	if (schedule->has_ended)
		return purpose;
	if (offer.flags & (SCAN_AT_END | SCAN_BEFORE_TEARDOWN))
		purpose =
			(struct scan_purpose){ .wants_leaks = offer.with_leaks && !schedule->has_end_leaks &&
							      offer.flags & (SCAN_AT_END | SCAN_IS_PYTHON),
					       may_graph,
					       OCCASION_END };
	else if (offer.snapshot_time > schedule->snapshot_time)
		purpose =
			(struct scan_purpose){ .wants_leaks = offer.with_leaks, may_graph, OCCASION_MOMENT };
	else if (schedule->wants_peak && has_grown(schedule, offer.heap_bytes, LITTLE_GROWTH))
		purpose = (struct scan_purpose){ .wants_graph = may_graph, OCCASION_PEAK };
	purpose.is_due = purpose.wants_leaks || purpose.wants_graph;
	return purpose;
}

void scan_schedule_enter(struct scan_schedule *schedule, struct scan_offer offer, struct scan_purpose purpose)
{
	schedule->wants_peak = false;
	schedule->has_ended |= offer.flags & SCAN_AT_END;
	if (purpose.occasion == OCCASION_MOMENT)
		schedule->snapshot_time = offer.snapshot_time;
	schedule->has_end_leaks |=
		purpose.wants_leaks && purpose.occasion == OCCASION_END && !(offer.flags & SCAN_OTHERS_RUN);
	if (!purpose.wants_graph)
		return;
	// If the threads could not be stopped before the teardown, the scan at the very end stands in.
	schedule->has_end_graph |= purpose.occasion == OCCASION_END && !(offer.flags & SCAN_OTHERS_RUN);
	schedule->largest_bytes = GREATER(schedule->largest_bytes, offer.heap_bytes);
	schedule->next_peak_us = UINT64_MAX;
}

void scan_schedule_note_stop(struct scan_schedule *schedule, uint64_t now_us, uint64_t took_ns,
			     uint64_t global_bytes)
{
	schedule->global_bytes = global_bytes;
	schedule->next_peak_us = now_us + took_ns / NS_PER_US * DUTY;
}

bool scan_schedule_is_peak(const struct scan_schedule *schedule, uint64_t heap_bytes, uint64_t now_us)
{
	return !schedule->has_end_graph && !schedule->has_ended &&
	       has_grown(schedule, heap_bytes,
			 now_us >= schedule->next_peak_us ? LITTLE_GROWTH : MUCH_GROWTH);
}
