/// Loads the agent into a running process, and has it start a recording.
#pragma once

#include "launch/attach/target.h"

/// Borrows one thread at a moment when it holds no lock of the allocator or the loader. Returns once the
/// process is being recorded, and is no longer traced. `address` is the collector's, as text.
/// After an error the command should end soon, which lets go of any thread that has not answered.
MUST_USE struct error *inject_agent(struct target *target, const char *address);
