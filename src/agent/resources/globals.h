/// The trackers `globals` and `pagemap`. The collector does their work, while the process waits to end.
#pragma once

#include "agent/core/thread.h"

/// Inside the guard, before the process announces its exit. Binaries with much data are told of in every run.
void globals_before_exit(struct thread *self);
