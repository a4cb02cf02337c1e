/// Lets patched wrappers of mmap, munmap and mremap report to `--track mapping`.
#pragma once

#include "agent/core/thread.h"
#include "wire/mapping.h"

/// Inside the guard. `caller` is charged with a new range.
void mapping_report(struct thread *self, struct mapping_change change, struct caller caller);
