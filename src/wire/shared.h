/// The memory that a collector shares with all its agents: a control page, then rings of three sizes.
/// Either side may die at any instruction, and the program may overwrite anything here.
#pragma once

#include "wire/rank.h"
#include "wire/system.h"

#include <pthread.h>
#include <stdalign.h>
#include <stdatomic.h>

enum {
	/// Changes whenever an agent and a collector would misunderstand each other.
	WIRE_VERSION = 4,
	/// Everything starts at a multiple of the largest page size.
	SHARED_GRAIN_BYTES = 64 << 10,

	// A thread starts with a small ring, and moves up when it proves busy. Rings are numbered large
	// first.
	LARGE_RING_COUNT = 64,
	LARGE_RING_BYTES = 4 << 20,
	MEDIUM_RING_COUNT = 192,
	MEDIUM_RING_BYTES = 512 << 10,
	SMALL_RING_COUNT = 32512,
	SMALL_RING_BYTES = 64 << 10,

	FIRST_MEDIUM_RING = LARGE_RING_COUNT,
	FIRST_SMALL_RING = FIRST_MEDIUM_RING + MEDIUM_RING_COUNT,
	RING_COUNT = FIRST_SMALL_RING + SMALL_RING_COUNT,
};

enum recording_mode {
	MODE_RECORDING,
	MODE_PAUSED, ///< Allocations are not recorded; frees are.
	MODE_IDLE, ///< Paused, and no recorded block is live, so frees are not recorded either.
	MODE_SETTLING, ///< As MODE_PAUSED. The collector sets it, to see that a pause lasts before it goes
		       ///< idle.
};

enum {
	PROGRAM_FILTERS_MAX_BYTES = 1024,
	FILTER_ONLY = '+',
	FILTER_SKIP = '-',
};

/// Fixed before the first agent connects. Agents keep a copy.
struct wire_settings {
	uint64_t stamp_origin;
	uint64_t sample_bytes, sample_seed;
	int32_t only_pid; ///< If not 0, no other process is recorded.
	uint32_t depth_limit; ///< One more than the frames that a stack may have; 0 for no limit.
	uint64_t snapshot_signals; ///< Bit N - 1 for signal N.
	uint8_t toggle_signal; ///< 0 for none.
	bool threads_start_paused;
	bool wants_free_stacks;
	uint32_t trackers; ///< A bit for each row of wire/trackers.h.
	uint32_t runtimes_off; ///< Bits of `enum runtime_part`.
	bool ignores_heap;
	bool wraps_functions; ///< Agents ask for the patches of every file, and not only of the program.
	/// Under a bare preload, this process waits at its exit for the profile, as `run` would. Otherwise 0.
	int32_t unowned_root_pid;
	bool leaks; ///< Also for --holders, which scans the program in the same way.
	bool holders, access;
	uint32_t large_ring_count; ///< How many may be used. More threads than cores cannot all be busy.
	bool stamps_are_cycles; ///< Otherwise they are nanoseconds of CLOCK_MONOTONIC.
};

/// The thresholds from which a thread waits for resident memory to be measured before it frees or exits.
/// The collector adjusts them all the time.
struct wait_limits {
	_Atomic uint64_t block_bytes; ///< Of one block.
	_Atomic uint64_t run_bytes; ///< Of the blocks that a thread has freed since it last waited.
	_Atomic uint64_t life_ns; ///< The age of an image that is ending.
	_Atomic uint64_t at_teardown; ///< Whether to wait when frees begin to outnumber allocations.
};

struct control {
	/// A busy thread that finds 0 here may put its ring's index plus 1. It may then reuse a stamp that it
	/// took after reading this, for as long as this stays the same. Any other thread takes that claim out
	/// after taking a stamp and before publishing. While the collector looks how far the rings are
	/// written, it puts SOLE_WRITER_CLOSED here, and afterwards perhaps the old claim below a fresh
	/// number.
	alignas(128) _Atomic uint32_t sole_writer;
	_Atomic uint32_t mode; ///< An `enum recording_mode`.

	alignas(128) struct wait_limits wait_limits;

	/// Agents add 1 and wake it to start a round at once.
	alignas(128) _Atomic uint32_t doorbell;
	_Atomic uint32_t is_sleeping; ///< The collector is in a long sleep; ring if there is work.
	_Atomic uint32_t heartbeat;
	_Atomic uint32_t
		snapshot_count; ///< With `leaks`, a process asks for a scan when it sees this change.
	_Atomic uint64_t clock_us; ///< As of the last round.
	/// Set by the first agent that gives up waiting, or by the collector when it is done. All then stop.
	_Atomic uint32_t abandoned;
	_Atomic uint32_t ringless_threads; ///< How many could get no ring, and went unrecorded.
	_Atomic uint32_t last_image;
	_Atomic uint32_t thread_was_paused;
	_Atomic uint32_t unreported_signals; ///< Snapshot signals whose handler could write no record.
	_Atomic uint64_t waited_ns; ///< By all threads, for room or for an answer.
	uint32_t ring_count; ///< Below RING_COUNT under a limit on file sizes.
	/// Robust, and held by the collector, so the kernel marks it when the collector dies.
	pthread_mutex_t liveness_mutex;
	struct wire_settings settings;
	/// Patterns for programs' names, each after a FILTER_ONLY or FILTER_SKIP and ended by a NUL.
	char program_filters[PROGRAM_FILTERS_MAX_BYTES];
	struct rank_filter ranks;

	/// A bit per ring. An agent sets it to take the ring; the collector clears it once the ring is blank.
	alignas(128) _Atomic uint64_t claimed[RING_COUNT / 64];
	/// Set, with release, once a thread's first ring has its owner filled in. The collector clears it.
	_Atomic uint64_t opened[RING_COUNT / 64];
	_Atomic uint32_t any_opened;
};

_Static_assert(sizeof(struct control) <= SHARED_GRAIN_BYTES, "the rings start after one grain");

enum {
	SOLE_WRITER_RING_MASK = 0xffff,
	SOLE_WRITER_CLOSED = 1 << 16,
};

/// One program thread writes, the collector reads. Positions index `words`; equal ones mean empty.
struct ring {
	/// Stored with release; the collector acquires it, so the records below are whole.
	alignas(128) _Atomic uint32_t head;
	/// Stored with release; the thread acquires it before reusing the space.
	alignas(128) _Atomic uint32_t tail;
	_Atomic uint32_t waiting; ///< The thread sleeps on `tail`, and wants to be woken.
	_Atomic uint32_t
		answered; ///< The `ticket` of the last RECORD_SYNC that the collector has dealt with.
	/// The address space that it belongs to: a new number after every fork and exec.
	uint32_t image;
	int32_t pid; ///< As the collector sees it; 0 if unknown.
	_Atomic uint64_t sync_amount; ///< Goes with a RECORD_SYNC; see `enum sync_reason`.
	alignas(128) uint64_t words[];
};

static inline size_t ring_bytes(uint32_t index)
{
	return index < FIRST_MEDIUM_RING  ? LARGE_RING_BYTES
	       : index < FIRST_SMALL_RING ? MEDIUM_RING_BYTES
					  : SMALL_RING_BYTES;
}

static inline uint32_t ring_word_count(uint32_t index)
{
	return (uint32_t)((ring_bytes(index) - sizeof(struct ring)) / sizeof(uint64_t));
}

/// With RING_COUNT, the size of the whole.
static inline size_t ring_offset(uint32_t index)
{
	size_t large = index < FIRST_MEDIUM_RING ? index : LARGE_RING_COUNT;
	size_t medium = (index < FIRST_SMALL_RING ? index : FIRST_SMALL_RING) - large;
	return SHARED_GRAIN_BYTES + large * LARGE_RING_BYTES + medium * MEDIUM_RING_BYTES +
	       (index - large - medium) * SMALL_RING_BYTES;
}

static inline void ring_answer(struct ring *ring, uint32_t ticket)
{
	ring->answered = ticket;
	futex_wake(&ring->answered);
}

static inline void control_ring_doorbell(struct control *control)
{
	control->doorbell++;
	futex_wake(&control->doorbell);
}

/// False if it was recording already.
static inline bool control_resume(struct control *control)
{
	return atomic_exchange(&control->mode, MODE_RECORDING) != MODE_RECORDING;
}

/// False if it was paused already.
static inline bool control_pause(struct control *control)
{
	uint32_t expected = MODE_RECORDING;
	return atomic_compare_exchange_strong(&control->mode, &expected, MODE_PAUSED);
}

static inline bool control_collector_died(const struct control *control)
{
	// glibc keeps a mutex's futex word first.
	return atomic_load((const _Atomic uint32_t *)&control->liveness_mutex) & FUTEX_OWNER_DIED;
}
