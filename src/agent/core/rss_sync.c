/// Makes a thread wait before a large free or its exit, while the collector measures resident memory.
#include "agent/core/rss_sync.h"

#include "agent/core/upcalls.h"
#include "agent/core/writer.h"

#include <sys/mman.h>

enum {
	/// A process that execs sooner has hardly touched any memory of its own.
	MIN_LIFE_BEFORE_EXEC_NS = 5 * 1000 * 1000,
	/// To miss less, such as the JVM's one page, is a smaller error than to count the agent's memory.
	MIN_WRITE_ONLY_BYTES = 256 << 10,
};

_Atomic uint64_t rss_sync_table[RSS_SYNC_SLOT_COUNT];
static uint64_t started_ns;
static atomic_bool has_write_only;

static uint64_t priority_of(uint64_t entry)
{
	return (entry >> RSS_SYNC_SIZE_SHIFT << RSS_SYNC_SIZE_SHIFT) | entry * 0x9e3779b97f4a7c15u >> 8;
}

void rss_sync_remember(const void *block, size_t size)
{
	uint64_t entry = (uint64_t)(63 - __builtin_clzll(size)) << RSS_SYNC_SIZE_SHIFT |
			 (uintptr_t)block << (64 - RSS_SYNC_SIZE_SHIFT) >> (64 - RSS_SYNC_SIZE_SHIFT);
	_Atomic uint64_t *slot = rss_sync_slot(block);
	if (priority_of(entry) > priority_of(atomic_load_explicit(slot, memory_order_relaxed)))
		atomic_store_explicit(slot, entry, memory_order_relaxed);
}

void rss_sync_forget(struct thread *self, const void *block)
{
	_Atomic uint64_t *slot = rss_sync_slot(block);
	uint64_t bits = atomic_load_explicit(slot, memory_order_relaxed) >> RSS_SYNC_SIZE_SHIFT;
	atomic_store_explicit(slot, 0, memory_order_relaxed);
	rss_sync_before_release(self, UINT64_C(3) << bits >> 1);
	// The collector may only now have seen that the heap is at its peak.
	if (agent.settings.holders)
		leaks_poll(self, block, self->is_resizing ? RECORD_RESIZING : RECORD_FREE);
}

static void wait_for_measurement(struct thread *self, enum sync_reason reason, uint64_t amount)
{
	self->released_bytes = 0;
	self->ring->sync_amount = amount;
	writer_sync(self, reason);
}

void rss_sync_before_release(struct thread *self, uint64_t bytes)
{
	const struct wait_limits *wait_limits = &agent.control->wait_limits;
	self->released_bytes += bytes;
	if (bytes >= atomic_load_explicit(&wait_limits->block_bytes, memory_order_relaxed))
		wait_for_measurement(self, SYNC_LARGE_FREE, bytes);
	else if (self->released_bytes >= atomic_load_explicit(&wait_limits->run_bytes, memory_order_relaxed))
		wait_for_measurement(self, SYNC_MANY_FREES, self->released_bytes);
}

/// Allocations are not counted, but the room that was used in the ring tells of them: a free takes one word
/// and an allocation two, and each may need another for a stamp.
void rss_sync_check_teardown(struct thread *self)
{
	uintptr_t used_bytes = (uintptr_t)self->cursor - (uintptr_t)self->frees_start;
	if (used_bytes < RSS_SYNC_FREE_RUN * sizeof *self->cursor * 9 / 4 &&
	    atomic_load_explicit(&agent.control->wait_limits.at_teardown, memory_order_relaxed))
		wait_for_measurement(self, SYNC_TEARDOWN, 0);
	self->frees_start = self->cursor;
}

/// The kernel joins our zeroed variables with whatever is mapped above them, and the collector would take
/// that for ours too. Harmless advice on the last page keeps them apart. A forked child inherits it.
static void fence_own_variables(void)
{
	extern HIDDEN char _end[]; // NOLINT: the linker names it.
	uintptr_t page_bytes = nolibc_page_bytes();
	SYSTEM(madvise, ((uintptr_t)_end - 1) & -page_bytes, page_bytes, MADV_RANDOM);
}

void rss_sync_start(void)
{
	if (!started_ns)
		fence_own_variables();
	started_ns = nolibc_now_ns();
	if (has_write_only)
		writer_blind_spot(thread_current, BLIND_WRITE_ONLY, 0);
}

void rss_sync_before_end(struct thread *self, enum sync_reason reason)
{
	uint64_t life_ns = nolibc_now_ns() - started_ns;
	if (life_ns >= agent.control->wait_limits.life_ns &&
	    (reason == SYNC_ENDING || life_ns >= MIN_LIFE_BEFORE_EXEC_NS))
		wait_for_measurement(self, reason, life_ns);
}

void rss_sync_before_discard(size_t bytes)
{
	struct thread *self = bytes >> RSS_SYNC_MIN_BITS ? thread_enter() : NULL;
	if (self)
		rss_sync_before_release(self, bytes);
	thread_leave(self);
}

void rss_sync_before_mapping(size_t bytes, int protection, int flags)
{
	static _Atomic uint64_t write_only_bytes;
	if (unlikely(protection == PROT_WRITE) && flags & MAP_ANONYMOUS && !(flags & MAP_SHARED) &&
	    !has_write_only && atomic_fetch_add(&write_only_bytes, bytes) + bytes >= MIN_WRITE_ONLY_BYTES)
		has_write_only = writer_send_blind_spot(BLIND_WRITE_ONLY);
}
