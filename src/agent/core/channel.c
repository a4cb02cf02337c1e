/// Maps the memory that is shared with the collector, and takes ring buffers in it.
#include "agent/core/channel.h"

#include "agent/core/agent.h"
#include "agent/core/writer.h"

#include <sys/mman.h>
#include <sys/resource.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

enum {
	SLEEP_NS = 50 * 1000 * 1000,
	/// Sleeps, not seconds on a clock, so that a suspended machine or job does not look like a stall.
	MAX_SILENT_SLEEPS = 100,
	MAX_SLEEPS_WITHOUT_ROOM = 40,
	LIMITED_STEP_BYTES = 4 << 20,
};

/// An agent that has waited this long to be let in has most likely met the limit.
#define STALL_NS ((HANDSHAKE_LIMIT_S - 1) * UINT64_C(1000000000))

static uint32_t ring_count;
static uint64_t clock_origin_ns; ///< Of the collector's `clock_us`, by this process's clock.
static bool timed_out;

bool channel_open(struct welcome *welcome)
{
	uint64_t asked_ns = nolibc_now_ns();
	int fd = handshake(&agent.address, welcome);
	timed_out = fd < 0 && nolibc_now_ns() - asked_ns >= STALL_NS;
	if (fd < 0)
		return false;
	// That of an earlier recording is replaced in one step, since threads may still look at it.
	struct control *control =
		system_address(SYSTEM(mmap, agent.control, SHARED_GRAIN_BYTES, PROT_READ | PROT_WRITE,
				      MAP_SHARED | (agent.control ? MAP_FIXED : 0), fd, 0));
	SYSTEM(close, fd);
	if (!control)
		return false;
	agent.control = control;
	SYSTEM(madvise, agent.control, SHARED_GRAIN_BYTES, MADV_DONTDUMP);
	ring_count = agent.control->ring_count < RING_COUNT ? agent.control->ring_count : RING_COUNT;
	clock_origin_ns = nolibc_now_ns() - agent.control->clock_us * 1000;
	return !agent.control->abandoned;
}

bool channel_timed_out(void)
{
	return timed_out;
}

bool channel_accepts_processes(void)
{
	if (!agent_is_recording())
		return false;
	uint32_t heartbeat = agent.control->heartbeat;
	if (nolibc_now_ns() >= clock_origin_ns + agent.control->clock_us * 1000 + STALL_NS)
		channel_wait(&agent.control->heartbeat, heartbeat);
	return agent_is_recording();
}

/// Maps the `size` bytes of the file that lie `distance` beyond the mapped `anchor`. With an old size
/// of 0, mremap() makes a second mapping of a shared file, and that may be longer than the first.
static char *map_beyond(char *anchor, size_t distance, size_t size)
{
	SYSTEM(munlock, anchor, SHARED_GRAIN_BYTES); // After mlockall(), the copy would fault it all in.
	char *span = system_address(SYSTEM(mremap, anchor, 0, distance + size, MREMAP_MAYMOVE));
	if (!span)
		return NULL;
	SYSTEM(munmap, span, distance);
	return span + distance;
}

static struct ring *map_ring(uint32_t index)
{
	// Under a limit, a long span could make an allocation of another thread fail.
	struct rlimit limit = { 0 };
	SYSTEM(prlimit64, 0, RLIMIT_AS, NULL, &limit);
	char *const control = (char *)agent.control, *anchor = control;
	size_t distance = ring_offset(index);
	for (bool last = false; anchor && !last; distance -= LIMITED_STEP_BYTES) {
		last = limit.rlim_cur == RLIM_INFINITY || distance <= LIMITED_STEP_BYTES;
		char *next = last ? map_beyond(anchor, distance, ring_bytes(index))
				  : map_beyond(anchor, LIMITED_STEP_BYTES, SHARED_GRAIN_BYTES);
		if (anchor != control)
			SYSTEM(munmap, anchor, SHARED_GRAIN_BYTES);
		anchor = next;
	}
	if (!anchor)
		return NULL;

	SYSTEM(madvise, anchor, ring_bytes(index), MADV_DONTFORK);
	// One call is cheaper than many faults, and it fails cleanly where a fault would raise a signal.
	long populated = index < FIRST_SMALL_RING
				 ? SYSTEM(madvise, anchor, ring_bytes(index), MADV_POPULATE_WRITE)
				 : 0;
	if (populated == -ENOMEM || populated == -EFAULT) {
		SYSTEM(munmap, anchor, ring_bytes(index));
		return NULL;
	}
	return (struct ring *)anchor;
}

struct ring *channel_take_ring(uint32_t first, uint32_t end, uint32_t *index)
{
	for (*index = first; *index < end && *index < ring_count; ++*index) {
		_Atomic uint64_t *word = &agent.control->claimed[*index / 64];
		uint64_t bit = UINT64_C(1) << *index % 64;
		if (*word & bit || atomic_fetch_or(word, bit) & bit)
			continue;
		struct ring *ring = map_ring(*index);
		if (!ring) {
			*word &= ~bit;
			return NULL;
		}
		ring->image = agent.image;
		ring->pid = agent.pid;
		return ring;
	}
	return NULL;
}

void channel_announce_ring(uint32_t index)
{
	agent.control->opened[index / 64] |= UINT64_C(1) << index % 64;
	agent.control->any_opened = true;
	if (agent.control->is_sleeping)
		control_ring_doorbell(agent.control);
}

static bool wait_for_change(const _Atomic uint32_t *word, uint32_t old, unsigned max_responsive_sleeps)
{
	struct control *control = agent.control;
	uint64_t started_ns = nolibc_now_ns();
	uint32_t heartbeat = control->heartbeat;
	control_ring_doorbell(control);
	for (unsigned silent_sleeps = 0, responsive_sleeps = 0; *word == old;) {
		if (control->abandoned || control_collector_died(control) ||
		    silent_sleeps == MAX_SILENT_SLEEPS || responsive_sleeps == max_responsive_sleeps) {
			control->abandoned = true;
			agent_stop();
			return false;
		}
		if (thread_is_in_hook() && writer_is_discarding(thread_current))
			return false; // A signal handler has forked, and this is the child.
		// Frequent signals cut every sleep short, so the clock decides when one is over.
		for (uint64_t end_ns = nolibc_now_ns() + SLEEP_NS; *word == old && nolibc_now_ns() < end_ns;)
			futex_wait(word, old, SLEEP_NS);
		silent_sleeps = control->heartbeat == heartbeat ? silent_sleeps + 1 : 0;
		responsive_sleeps += !silent_sleeps;
		heartbeat = control->heartbeat;
	}
	control->waited_ns += nolibc_now_ns() - started_ns;
	return true;
}

bool channel_wait(const _Atomic uint32_t *word, uint32_t old)
{
	return wait_for_change(word, old, UINT32_MAX);
}

void channel_wait_for_room(const _Atomic uint32_t *tail, uint32_t old)
{
	wait_for_change(tail, old, MAX_SLEEPS_WITHOUT_ROOM);
}
