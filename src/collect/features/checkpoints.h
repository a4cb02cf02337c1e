/// Saves the profile while the program runs, and looks up function names ahead so that little is left for the
/// end.
#pragma once

#include "collect/core/state.h"

/// Whether a profile that was asked for at that time is due. It waits a while for the ledgers of snapshots.
bool checkpoint_may_build(const struct collector *collector, uint64_t asked_us);
/// The recording so far, which the caller owns. It puts the next one off, in proportion to what this one
/// cost. With `is_for_output`, the caller will save it as the recording's output.
struct profile *checkpoint_build(struct collector *collector, bool is_for_output);
/// Gives the profile its names and saves it. Only the writer thread may call it, or anyone while that is
/// idle.
MUST_USE struct error *checkpoint_save(const struct collector *collector, struct profile *profile,
				       const char *path, bool is_final);
