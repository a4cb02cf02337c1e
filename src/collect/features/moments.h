/// Marks, snapshots and pauses, whether the program, a signal, a trigger or `ctl` asks for them.
#pragma once

#include "collect/core/state.h"

/// Enters an exact moment, now. `name` may be NULL. False, with a note, if the profile has room for no more.
bool moments_add(struct collector *collector, enum moment_kind kind, const char *name);
/// A snapshot that nobody waits for. It is left out, with a note, if they come too fast.
void moments_add_triggered(struct collector *collector, const char *name);
/// Starts or stops the recording of allocations. False if it was so already.
bool moments_set_recording(struct collector *collector, bool on);
