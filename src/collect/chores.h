/// What the collector does now and then, between rounds.
#pragma once

#include "collect/state.h"

/// Starts whatever is due: reading the resident sizes, resolving names ahead, a checkpoint.
void chores_run(struct collector *collector);

/// The recording so far, which the caller owns. Sets `next_draft_us`.
struct profile *chores_draw(struct collector *collector);

/// Gives the profile its names and saves it. Only the scribe may call it, or anyone once the scribe is gone.
MUST_USE struct error *chores_save(const struct collector *collector, struct profile *profile,
				   const char *path, bool is_final);
