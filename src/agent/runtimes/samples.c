/// Keeps samples of the objects of a garbage-collected heap, and records a free for each that is collected.
#include "agent/runtimes/samples.h"

#include "agent/core/heap.h"

#include <string.h>

enum {
	FIRST_CAPACITY = 1024
};

intptr_t samples_draw(struct sample_set *set, uint32_t mean_bytes)
{
	if (!set->random_state)
		set->random_state = agent.settings.sample_seed + mean_bytes;
	return (intptr_t)sampler_distance(&set->random_state, mean_bytes);
}

bool samples_record(struct thread *self, const void *object, size_t size, enum entry_point entry,
		    struct caller caller)
{
	if (!self || agent.settings.ignores_heap || event_filter_is_paused(self))
		return false;
	heap_put_block(self, RECORD_ALLOC, object, size, entry, caller);
	return true;
}

static bool grow(struct sample_set *set)
{
	size_t capacity = set->capacity ? 2 * set->capacity : FIRST_CAPACITY;
	struct object_sample *items = nolibc_map(capacity * sizeof *items);
	if (!items)
		return false;
	if (set->items) {
		memcpy(items, set->items, set->count * sizeof *items);
		nolibc_unmap(set->items, set->capacity * sizeof *items);
	}
	set->items = items;
	set->capacity = capacity;
	return true;
}

void samples_add(struct thread *self, struct sample_set *set, const void *object, size_t size,
		 enum entry_point entry, struct caller caller)
{
	if ((set->count < set->capacity || grow(set)) && samples_record(self, object, size, entry, caller))
		set->items[set->count++] = (struct object_sample){ object };
}

void samples_report_collection(struct thread *self, enum runtime_part runtime)
{
	if (self)
		writer_put(self, RECORD_COLLECTED, &(struct collected_record){ runtime },
			   sizeof(struct collected_record));
}

void samples_sweep(struct thread *self, struct sample_set *set, bool (*is_alive)(struct object_sample *))
{
	size_t kept = 0;
	for (struct object_sample *sample = set->items; sample < set->items + set->count; sample++) {
		if (is_alive(sample))
			set->items[kept++] = *sample;
		else if (self)
			writer_put_short(self, RECORD_FREE, (uintptr_t)sample->object);
	}
	set->count = kept;
}
