/// The accounts' clock, which moves only when it is told to, and the slots that the run's time is cut into.
#pragma once

#include "base/array.h"
#include "profile/history.h"

enum {
	SLOT_BITS = 14,
	/// Marks and snapshots. The rest of the slot numbers is for ticks, of which a century needs 1,200.
	MAX_EXACT_MOMENTS = 15000,
};

/// Where a slot starts. Slots are numbered in order for good; one that has been joined to the slot
/// before it keeps its number, and time_slots_joined_slots() maps it.
struct boundary {
	struct moment moment;
	bool joined;
};

struct time_slots {
	uint64_t now_us;
	uint64_t next_tick; ///< In the run's time unit, like `tick_width` and every moment.
	uint64_t tick_width;
	uint32_t slot;
	uint32_t exact_count;
	ARRAY(struct boundary) boundaries;
};

void time_slots_init(struct time_slots *slots, uint64_t first_tick_width);
void time_slots_free(struct time_slots *slots);

/// Starts a new slot. Whatever is allocated from now on is later than all before. There may be
/// MAX_EXACT_MOMENTS.
void time_slots_add_exact(struct time_slots *slots, struct moment moment);
/// The same for the clock, once `time` has reached `next_tick`. Joins every other tick when there are many.
void time_slots_add_tick(struct time_slots *slots, uint64_t time);

/// For each slot, the first slot of those that it has been joined with. The caller frees it.
uint16_t *time_slots_joined_slots(const struct time_slots *slots);
/// For each slot, the slot that starts at the last exact moment before it. The caller frees it.
uint16_t *time_slots_exact_slots(const struct time_slots *slots);
