/// The agent's part of --leaks. The collector does the scanning.
#pragma once

#include "agent/core/thread.h"

/// For each new image, forked ones too. Does nothing without --leaks, like the next.
void leaks_start(void);
/// Stops all threads, and waits until the collector has read the process's memory. The caller is inside its
/// guard.
void leaks_scan(struct thread *self, bool at_end);
/// Scans if somebody else has taken a snapshot since the last time. `block` is the one that the caller's hook
/// is about to record or release, which the program may know only as that call's argument.
void leaks_poll(struct thread *self, const void *block, enum record_type type);

/// Puts functions in `real` that clear what the last owner of a block's memory left in it.
void zero_fill_start(void);
