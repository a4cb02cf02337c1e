/// The agent's part of --leaks: gathers the roots that only the process knows, and asks the collector to
/// scan.
#pragma once

#include "agent/core/thread.h"

/// For each new image, forked ones too. Does nothing without --leaks, like the next.
void leaks_start(void);
/// Stops all threads, and waits until the collector has read the process's memory. The caller is inside its
/// guard.
void leaks_scan(struct thread *self, bool at_end);

/// Puts functions in `real` that clear what the last owner of a block's memory left in it.
void zero_fill_start(void);
