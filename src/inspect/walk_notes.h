/// Puts into words what a walk of a heap could not read or make sense of.
#pragma once

#include "inspect/heap/heap_walk.h"
#include "profile/profile.h"

/// With `was_changing`, contradictions are expected, and are not called damage.
void walk_notes_add(const struct heap_walk *walk, bool was_changing, struct profile *profile);
/// The name of a loaded allocator whose heap cannot be walked, or NULL. It may search the loaded files.
const char *walk_notes_other_allocator(const struct proc_areas *areas, bool has_python_pools);
/// Says so if much of the memory lies outside the heaps that were walked, and names any other allocator.
/// `outside_bytes` is of anonymous memory, without stacks and globals.
void walk_notes_add_outside(const struct heap_walk *walk, const struct proc_areas *areas,
			    uint64_t outside_bytes, uint64_t heap_bytes, struct profile *profile);
