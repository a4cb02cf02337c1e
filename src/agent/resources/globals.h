/// `--track globals` and `--track pagemap`: reports each binary's data segments at exit, and waits while
/// the collector examines the process's pages.
#pragma once

#include "agent/core/thread.h"

/// Inside the guard, before the process announces its exit. Binaries with much data are reported in every
/// run.
void globals_before_exit(struct thread *self);
