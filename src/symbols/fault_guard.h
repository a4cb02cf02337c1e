/// Survives a mapped file that is cut short while we read it, as `cp new.so old.so` does.
#pragma once

#include <stdbool.h>

/// Until the end, a page of a file that this thread cannot read turns into zeros, and raises no SIGBUS.
/// Guards do not nest. Every other SIGBUS has the effect that it had before.
void fault_guard_begin(void);
void fault_guard_end(void);
/// Whether that has happened since the beginning. What was read must then be thrown away.
bool fault_guard_tripped(void);
