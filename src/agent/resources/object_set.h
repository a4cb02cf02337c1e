/// A hash set of the addresses of live objects, so that a tracker can examine them when the process ends. A
/// zeroed one is empty, and so is one that a forked child finds. The caller is inside its recursion guard.
#pragma once

#include "agent/core/nolibc.h"

struct object_set {
	_Atomic uintptr_t holder; ///< The generation of the process in which a thread is using it.
	uintptr_t generation;
	uintptr_t *slots;
	size_t count, capacity;
};

/// False if it was there already. Without memory, it is not kept.
bool object_set_add(struct object_set *set, const void *object);
/// False if it was not there.
bool object_set_remove(struct object_set *set, const void *object);
/// No object can be removed meanwhile.
void object_set_each(struct object_set *set, void (*visit)(const void *object, void *context), void *context);
