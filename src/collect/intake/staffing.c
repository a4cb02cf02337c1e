#include "collect/intake/staffing.h"

#include "base/macros.h"

#include <sched.h>

enum {
	STRETCH_EVENTS = 1 << 22,
	STRETCHES_PER_TRIAL = 32,
	/// Most cores are left to the program.
	CORES_PER_THREAD = 2,
	MAX_THREADS = 8,
};

static unsigned affordable_threads(void)
{
	cpu_set_t cores;
	unsigned count =
		sched_getaffinity(0, sizeof cores, &cores) == 0 ? (unsigned)CPU_COUNT(&cores) : CPU_SETSIZE;
	return LESSER(count / CORES_PER_THREAD, (unsigned)MAX_THREADS);
}

void staffing_observe(struct staffing *staffing, struct batch *batch, uint64_t event_count, uint64_t spent_ns)
{
	staffing->spent_ns += spent_ns;
	if ((staffing->event_count += event_count) < STRETCH_EVENTS)
		return;
	bool was_shared = batch->shards;
	*(was_shared ? &staffing->shared_ns : &staffing->alone_ns) =
		(double)staffing->spent_ns / (double)staffing->event_count;
	staffing->event_count = staffing->spent_ns = 0;

	// Now and then, the other way gets one stretch to show what it can do.
	bool is_trial = staffing->stretch_count++ % STRETCHES_PER_TRIAL == 0;
	bool shares = is_trial ? !was_shared
			       : staffing->shared_ns > 0 && staffing->shared_ns < 0.9 * staffing->alone_ns;
	if (shares != was_shared)
		batch_set_threads(batch, shares ? affordable_threads() : 1);
}
