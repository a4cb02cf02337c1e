/// What the collector does now and then, between rounds.
#pragma once

#include "collect/state.h"

/// Starts whatever is due: reading the resident sizes, resolving names ahead, a checkpoint.
void periodic_tasks_run(struct collector *collector);

/// Whether a profile that was asked for at that time is due. It waits a while for the ledgers of snapshots.
bool checkpoint_may_build(const struct collector *collector, uint64_t asked_us);
/// The recording so far, which the caller owns. Sets `next_build_us`.
struct profile *checkpoint_build(struct collector *collector);

/// Gives the profile its names and saves it. Only the scribe may call it, or anyone once the scribe is gone.
MUST_USE struct error *checkpoint_save(const struct collector *collector, struct profile *profile,
				       const char *path, bool is_final);
