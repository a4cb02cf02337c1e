/// Loads the trackers that users build as shared libraries with <heaptally_tracker.h>.
#pragma once

#include "agent/core/objects.h"
#include "agent/core/thread.h"

/// Keeps the paths that the collector gave.
void tracker_modules_remember(const struct welcome *welcome);
/// Opens and starts them. It uses the loader, so only the agent's constructor may call it.
void tracker_modules_load(struct thread *self);
