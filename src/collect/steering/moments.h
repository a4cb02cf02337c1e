/// Marks, snapshots and pauses, whoever asks for them.
#pragma once

#include "profile/history.h"
#include "wire/record.h"

#include <stdbool.h>

struct collector;

/// The collector's state for them.
struct moments {
	bool wants_checkpoint; ///< A snapshot has been taken that no file holds yet.
	uint64_t wanted_us; ///< Since when.
	bool was_paused; ///< At any time, so blocks exist that are not known.
	uint32_t pause_mark_count;
	uint64_t settled_us; ///< When MODE_SETTLING may become MODE_IDLE.
	uint64_t allowance_us; ///< For the triggers' rate limit.
};

/// Enters an exact moment, now. `name` may be NULL. False, with a note, if the profile has room for no more.
bool moments_add(struct collector *collector, enum moment_kind kind, const char *name);
/// A snapshot that nobody waits for. It is left out, with a note, if they come too fast.
void moments_add_triggered(struct collector *collector, const char *name);
void moments_read(struct collector *collector, const struct moment_record *record);

/// Starts or stops the recording of allocations. False if it was so already.
bool moments_set_recording(struct collector *collector, bool on);
/// Between rounds: follows what agents have left on the control page, and lets a paused recording go idle.
void moments_poll(struct collector *collector);
