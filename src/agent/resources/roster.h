/// The addresses of the live objects of one kind, so that they can be examined when the process ends.
/// A zeroed one is empty, and so is one that a forked child finds. The caller is inside the guard.
#pragma once

#include "agent/guest.h"

struct roster {
	_Atomic uintptr_t holder; ///< The generation of the process in which a thread is using it.
	uintptr_t generation;
	uintptr_t *slots;
	size_t count, capacity;
};

/// False if it was there already. Without memory, it is not kept.
bool roster_add(struct roster *roster, const void *object);
/// False if it was not there.
bool roster_remove(struct roster *roster, const void *object);
/// No object can be removed meanwhile.
void roster_each(struct roster *roster, void (*visit)(const void *object, void *context), void *context);
