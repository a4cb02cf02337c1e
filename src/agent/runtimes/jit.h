/// Finds what describes code that was generated at run time: an object on the list that a runtime keeps for
/// debuggers, or a map file that it writes for `perf`.
#pragma once

#include "agent/core/objects.h"
#include "agent/core/thread.h"

void jit_start(void);
/// Looks whether the object keeps such a list.
void jit_notice(struct link_map *object);
void jit_unloaded(const struct link_map *object);
void jit_after_fork(void);

/// For an address outside every file, before the first stack that holds it is sent. The caller is inside
/// its thread's guard, and between records.
void jit_describe(uintptr_t address);
/// Looks once more for the map, which a JVM writes only as it exits. `self` is inside its guard.
void jit_before_exit(struct thread *self);
