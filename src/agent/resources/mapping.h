/// The tracker of mappings, for functions that stand for mmap and its kin.
#pragma once

#include "agent/core/thread.h"
#include "wire/mapping.h"

/// Inside the guard. `caller` is charged with a new range.
void mapping_report(struct thread *self, struct mapping_change change, struct caller caller);
