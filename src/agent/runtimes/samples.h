/// Keeps samples of the objects of a garbage-collected heap, and records a free for each that has died.
///
/// The caller keeps other threads away from a set. `self` is inside its recursion guard, or NULL.
#pragma once

#include "agent/runtimes/runtimes.h"

struct object_sample {
	const void *object;
	uintptr_t note; ///< For the runtime's own use; 0 at first.
};

/// A zeroed one is empty.
struct sample_set {
	struct object_sample *items;
	size_t count, capacity;
	uint64_t random_state;
};

/// How many bytes to let pass before the next sample.
intptr_t samples_draw(struct sample_set *set, uint32_t mean_bytes);
/// Records the object, unless the recording is paused. False if it did not.
bool samples_record(struct thread *self, const void *object, size_t size, enum entry_point entry,
		    struct caller caller);
/// The same, and keeps it for the next sweep.
void samples_add(struct thread *self, struct sample_set *set, const void *object, size_t size,
		 enum entry_point entry, struct caller caller);
/// Says that the objects recorded so far have been through a collection, and later ones have not.
void samples_report_collection(struct thread *self, enum runtime_part runtime);
void samples_sweep(struct thread *self, struct sample_set *set, bool (*is_alive)(struct object_sample *));
