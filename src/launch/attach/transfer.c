/// Detects a thread in a large read or write, which a ptrace stop would cut short.
#include "launch/attach/transfer.h"

#include "base/clock.h"
#include "stop/thread.h"

#define FIRST_LOOKS_NS (5 * NS_PER_MS)
#define REMEMBERED_NS (250 * NS_PER_MS)

bool transfer_is_likely(struct transfer_watch *watch, int32_t tid)
{
	struct syscall_sample seen = syscall_sample_take(tid);
	uint64_t now_ns = clock_now_ns();
	if (!watch->started_ns)
		watch->started_ns = now_ns;
	struct transfer_sample *last = NULL;
	ARRAY_EACH(sample, watch)
		if (sample->tid == tid)
			last = sample;
	if (seen.is_running)
		return now_ns - watch->started_ns < FIRST_LOOKS_NS ||
		       (last && now_ns - last->time_ns < REMEMBERED_NS);
	if (!call_may_be_half_done(tid, &seen.call))
		return false;
	if (last)
		last->time_ns = now_ns;
	else
		array_add(watch, { tid, now_ns });
	return true;
}
