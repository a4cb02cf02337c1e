/// Lets the collector work under `ulimit -v` or `ulimit -d`, which count memory that it only reserves.
#pragma once

#include "collect/collector.h"

/// For the collector's process. Such a limit is meant for the program, so it is lifted as far as it may be.
/// Under what remains, the default budget of stacks shrinks, and a chosen one that cannot fit is refused.
MUST_USE struct error *memory_limit_adapt(struct recording_options *options);

/// Whether a limit would remain.
bool memory_limit_is_hard(void);
