/// Maps the memory that the agent shares with the collector, takes ring buffers in it, and waits for the
/// collector. It keeps no descriptor: further rings are reached from what is already mapped.
#pragma once

#include "agent/core/nolibc.h"
#include "wire/handshake.h"
#include "wire/shared.h"

/// Connects to `agent.address`, and sets `agent.control`.
bool channel_open(struct welcome *welcome);
/// Whether channel_open() failed because the collector did not answer in time.
bool channel_timed_out(void);
/// As agent_is_recording(), but if the collector has long been silent, waits to see whether it has stalled.
/// A new process has no shared memory to tell it so, and each would wait anew.
bool channel_accepts_processes(void);

/// Claims and maps a free ring with an index in [first, end). NULL if there is none, or no address space.
/// A forked child does not inherit the mapping.
struct ring *channel_take_ring(uint32_t first, uint32_t end, uint32_t *index);
/// Tells the collector about a thread's first ring.
void channel_announce_ring(uint32_t index);

/// Sleeps until `*word` is not `old`. If the collector has died or stalls, ends the recording and is false.
bool channel_wait(const _Atomic uint32_t *word, uint32_t old);
/// The same for a full ring's tail. Every round frees some of it, so after many that have not, the
/// program must have overwritten the ring's header, and the recording ends too.
void channel_wait_for_room(const _Atomic uint32_t *tail, uint32_t old);
